# Makes lme4_fits.csv. From the repository's root:
#   python -c "from benchmarks.simulated_histories import *; print(simulate(200, covariates=True).write_csv())" |
#     Rscript tests/evaluation/longitudinal/lme4_fits.R > tests/evaluation/longitudinal/lme4_fits.csv
suppressMessages(library(lme4))
scores <- transform(read.csv(file("stdin")), probe_age = reference_age + elapsed, elapsed_after_5 = pmax(elapsed - 5, 0))
formulas <- c(
  A = "1 + (1 | subject)",
  BT = "elapsed + (elapsed | subject)",
  CT = "elapsed + reference_age + (elapsed | subject)",
  CA = "probe_age + reference_age + (probe_age | subject)",
  D = "elapsed * reference_age + I(reference_age^2) + (elapsed | subject)",
  E = "elapsed * (reference_age + sex + group) + I(reference_age^2) + (elapsed | subject)",
  Q = "(reference_quality + elapsed + probe_quality)^2 + (elapsed + probe_quality | subject)",
  PW = "elapsed + elapsed_after_5 + (elapsed | subject)",
  formula = "log(elapsed) * sex + I(reference_age^2) + (0 + elapsed | subject)"
)
control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10, maxfun = 1e5))
rows <- lapply(names(formulas), function(model) {
  fit <- lmer(paste("score ~", formulas[[model]]), scores, REML = FALSE, control = control)
  part <- function(kind, values) data.frame(model, kind, term = names(values), value = signif(unname(values), 11))
  covariance <- c(VarCorr(fit)$subject)
  rbind(
    part("fit", c(deviance = deviance(fit), aic = AIC(fit), bic = BIC(fit), residual_variance = sigma(fit)^2)),
    part("fixed", fixef(fit)),
    part("standard_errors", coef(summary(fit))[, "Std. Error", drop = FALSE] |> (\(x) setNames(c(x), rownames(x)))()),
    part("random_covariance", setNames(covariance, seq_along(covariance)))
  )
})
write.csv(do.call(rbind, rows), row.names = FALSE, quote = FALSE)
