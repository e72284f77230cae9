# DCscope's two models in lme4. designs.py runs this.
# p_value is from lme4's default settings. Its optimiser can stop at the bound where the
# reference's variance is 0, short of the best fit. p_value_restarted goes on from there.
library(lme4)

lowest_deviance <- function(formula, fit, study) {
  fit <- refitML(fit)
  if (getME(fit, "theta")[1] > 1e-3) return(deviance(fit))
  objective <- lmer(formula, study, REML = FALSE, devFunOnly = TRUE)
  restart <- function(start) optim(start, objective, control = list(reltol = 1e-13))$value
  min(deviance(fit), restart(c(0.1, 0.3, 0.1)), restart(c(0.1, -0.3, 0.1)))
}

paths <- commandArgs(trailingOnly = TRUE)
cells <- read.csv(paths[1])
with_effect <- feature ~ group + (1 + group | repetition)
without <- feature ~ (1 + group | repetition)
rows <- lapply(split(cells, cells$seed), function(study) {
  full <- lmer(with_effect, study)
  null <- lmer(without, study)
  ratio <- lowest_deviance(without, null, study) - lowest_deviance(with_effect, full, study)
  data.frame(
    seed = study$seed[1],
    p_value = anova(full, null)[2, "Pr(>Chisq)"],
    p_value_restarted = pchisq(ratio, 1, lower.tail = FALSE),
    singular = isSingular(full),
    lme4 = as.character(packageVersion("lme4"))
  )
})
write.csv(do.call(rbind, rows), paths[2], row.names = FALSE, quote = FALSE)
