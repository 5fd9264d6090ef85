# R's answers about data and single models.

ANSWERS$summary <- function(fits) list(text = printed(summary(data)))

ANSWERS$structure <- function(fits, digest = FALSE) {
  text <- capture.output(str(data))
  if (!digest) return(list(text = text))
  list(sha256 = tools::sha256sum(bytes = charToRaw(paste(text, collapse = "\n"))))
}

ANSWERS$cor <- function(fits, x = NULL, y = NULL) {
  if (!is.null(x)) return(list(correlation = cor(data[[x]], data[[y]])))
  list(correlation = cor(data), text = printed(cor(data)))
}

# Aliased coefficients keep their place, as NA.
coefficient_columns <- function(fit) {
  table <- coef(summary(fit))
  table <- table[match(names(coef(fit)), rownames(table)), , drop = FALSE]
  list(
    terms = term_labels(fit), nobs = nobs(fit), df_residual = fit$df.residual,
    coefficient = names(coef(fit)), estimate = table[, 1], std_error = table[, 2],
    statistic = table[, 3], p_value = table[, 4]
  )
}

ANSWERS$lm <- function(fits) {
  fit <- fits[[1]]
  about <- summary(fit)
  c(coefficient_columns(fit), list(
    rss = deviance(fit), sigma = about$sigma, r_squared = about$r.squared,
    adj_r_squared = about$adj.r.squared, text = c(printed(fit), printed(about))
  ))
}

ANSWERS$glm <- ANSWERS$glm_nb <- function(fits) {
  fit <- fits[[1]]
  about <- summary(fit)
  c(coefficient_columns(fit), list(
    deviance = fit$deviance, null_deviance = fit$null.deviance, df_null = fit$df.null,
    dispersion = about$dispersion, theta = fit[["theta"]], theta_se = fit$SE.theta,
    text = c(printed(fit), printed(about))
  ))
}

ANSWERS$update <- function(fits, change) {
  coefficient_columns(eval(update(fits[[1]], as_formula(change), evaluate = FALSE), globalenv()))
}

ANSWERS$confint <- function(fits, level = 0.95, method = "profile") {
  fit <- fits[[1]]
  limits <- (if (method == "wald") confint.default else confint)(fit, level = level)
  list(coefficient = names(coef(fit)), lower = rbind(limits)[, 1], upper = rbind(limits)[, 2],
       text = printed(limits))
}

ANSWERS$predict <- function(fits, newdata, scale = "response", interval = "none", level = 0.95) {
  fit <- fits[[1]]
  newdata <- list2DF(newdata)
  if (interval == "none") {
    found <- predict(fit, newdata, se.fit = TRUE, type = scale)
    return(list(fit = found$fit, se = found$se.fit))
  }
  found <- predict(fit, newdata, se.fit = TRUE, interval = interval, level = level)
  list(fit = found$fit[, 1], se = found$se.fit, lower = found$fit[, 2], upper = found$fit[, 3])
}

ANSWERS$augment <- function(fits) {
  fit <- fits[[1]]
  kinds <- c("response", "pearson", "deviance", "working")
  by_kind <- lapply(setNames(kinds, paste0(kinds, "_residual")), residuals, object = fit)
  c(list(fitted = fitted(fit)), by_kind, list(
    leverage = hatvalues(fit), std_residual = rstandard(fit), cooks_distance = cooks.distance(fit)
  ))
}

# The numeric columns of one of R's test tables, under names that do not vary with the test.
table_columns <- function(table) {
  known <- c(
    Df = "df", `   df` = "df", Res.Df = "df_residual", `Resid. Df` = "df_residual",
    `Resid. df` = "df_residual", `Sum Sq` = "sum_sq", `Sum of Sq` = "sum_sq",
    `Mean Sq` = "mean_sq", RSS = "rss", Deviance = "deviance", `Resid. Dev` = "residual_deviance",
    AIC = "aic", F = "statistic", `F value` = "statistic", `F values` = "statistic",
    LRT = "statistic", `LR Chisq` = "statistic", `LR stat.` = "statistic",
    `scaled dev.` = "statistic", `Pr(>F)` = "p_value", `Pr(>Chi)` = "p_value",
    `Pr(>Chisq)` = "p_value", `Pr(Chi)` = "p_value", theta = "theta"
  )
  columns <- as.list(table)[names(table) %in% names(known)]
  c(setNames(columns, known[names(columns)]), list(text = printed(table)))
}

ANSWERS$anova <- function(fits, type = 1, ...) {
  table_columns(if (type == 2) car::Anova(fits[[1]]) else call_on(quote(anova), fits, ...))
}

# R only approximates the AIC of a Gamma or inverse Gaussian candidate, and modsel does not, so
# for those families R is asked to refit each one.
single_terms <- function(table, fit, refit) {
  if (family(fit)$family %in% c("Gamma", "inverse.gaussian")) {
    table$AIC[-1] <- vapply(rownames(table)[-1], function(term) refit(term)$aic, 0)
  }
  table_columns(table)
}

ANSWERS$drop1 <- function(fits, scope = NULL, ...) {
  fit <- fits[[1]]
  table <- if (is.null(scope)) drop1(fit, ...) else drop1(fit, as_formula(scope), ...)
  single_terms(table, fit, function(term) {
    x <- model.matrix(fit)
    x <- x[, attr(x, "assign") != match(term, term_labels(fit)), drop = FALSE]
    glm.fit(x, fit$y, fit$prior.weights, offset = fit$offset, family = family(fit))
  })
}

ANSWERS$add1 <- function(fits, upper, ...) {
  fit <- fits[[1]]
  table <- add1(fit, as_formula(upper), ...)
  single_terms(table, fit, function(term) update(fit, paste("~ . +", term)))
}

ANSWERS$vif <- function(fits) {
  found <- car::vif(fits[[1]])
  table <- if (is.matrix(found)) found else cbind(found, 1, sqrt(found))
  list(term = rownames(table), vif = table[, 1], df = table[, 2], adjusted = table[, 3],
       text = printed(found))
}

ANSWERS$c_hat <- function(fits) list(c_hat = as.numeric(AICcmodavg::c_hat(fits[[1]])))

ANSWERS$overdispersion <- function(fits) {
  fit <- fits[[1]]
  pearson <- sum(residuals(fit, "pearson")^2)
  list(statistic = pearson, df = fit$df.residual,
       p_value = pchisq(pearson, fit$df.residual, lower.tail = FALSE))
}

ANSWERS$pseudo_r2 <- function(fits) {
  fit <- fits[[1]]
  offsets <- as.character(attr(terms(fit), "variables"))[1 + attr(terms(fit), "offset")]
  null <- eval(update(fit, reformulate(c("1", offsets), "."), evaluate = FALSE), globalenv())
  ratio <- MuMIn::r.squaredLR(fit, null)
  list(
    mcfadden = 1 - c(logLik(fit)) / c(logLik(null)), cox_snell = c(ratio),
    nagelkerke = attr(ratio, "adj.r.squared"), explained = 1 - fit$deviance / fit$null.deviance
  )
}
