"""The methods of `Experiment`, in a class for each job."""
