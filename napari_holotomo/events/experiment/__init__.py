"""An experiment: many samples that share gates, tasks, models and corrections."""
