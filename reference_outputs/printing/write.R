# R's printing of random numbers and tables, for tests/display.
# `Rscript write.R 5000` writes 5000 cases of each kind instead of the committed few.
source("../scripts/session.R")
count <- as.integer(c(commandArgs(trailingOnly = TRUE), 20)[1])
set.seed(1)

pick <- function(...) list(...)[[sample(...length(), 1)]]

# Values that sit on the edges of the rules: halves, runs of nines, round numbers, extremes.
numbers <- function(n, gaps = TRUE) {
  scale <- 10^pick(0, 0, sample(-6:8, 1), sample(-3:3, n, TRUE), sample(-20:20, n, TRUE),
                   sample(c(-120, -99, 99, 120), 1))
  whole <- sample(99999, n, TRUE) * sample(c(-1, 1, 1), n, TRUE)
  x <- scale * pick(whole / 7919, abs(whole) / 7919, whole %/% 1000 / 10, (whole %/% 10 + 0.5) / 100,
                    1 - 5 * 10^-sample(2:9, n, TRUE), as.double(whole %% 4))
  if (gaps && runif(1) < 0.3) x[sample(n, 1)] <- pick(NA, NA, 0, Inf, -Inf)
  x
}
p_values <- function(n) {
  p <- sample(9999, n, TRUE) / 10^pick(4, sample(4:9, n, TRUE), sample(4:24, n, TRUE))
  if (runif(1) < 0.3) p[sample(n, 1)] <- pick(0, 1, 0.1, 0.05, 0.001, 1e-4, NA)
  p
}
labels <- function(n) {
  stems <- c("x", "log(area)", "- climb", "soil\u571f\u58cc", "e\u0301te\u0301", "a rather long name")
  paste0(sample(stems, n, TRUE), seq_len(n))
}

# Hexadecimal keeps every bit, which JSON's decimals would not.
exact <- function(x) I(if (is.double(x)) ifelse(is.na(x), NA, sprintf("%a", x)) else x)
printed <- function(...) I(capture.output(...))
size <- function() sample(6, 1)
table_case <- function(columns, rows, text, ...) {
  numeric <- vapply(columns, is.double, NA)
  list(rows = I(as.character(rows)), columns = lapply(columns, exact), doubles = I(names(columns)[numeric]),
       text = text, ...)
}

frame_case <- function(n, describe) {
  level_names <- function() sample(c(letters[1:6], "low", "10", "\u571f\u58cc", "a long level"), sample(10, 1))
  column <- function() {
    x <- pick(numbers(n), numbers(n), sample(10^sample(6, 1), n, TRUE), runif(n) < 0.7,
              sample(c("a", "say \"b\"", strrep("long ", pick(3, 3, 30))), n, TRUE),
              factor(sample(levels <- level_names(), n, TRUE), levels),
              as.Date("2020-01-01") + sample(900, n, TRUE))
    if (n > 1 && runif(1) < 0.3) x[sample(n, sample(n - 1, 1))] <- NA
    x
  }
  p <- size()
  x <- data.frame(setNames(replicate(p, column(), simplify = FALSE), labels(p)), check.names = FALSE)
  stored <- lapply(x, function(column) if (is.object(column)) as.character(column) else column)
  table_case(stored, NULL, printed(describe(x)), levels = lapply(Filter(is.factor, x), \(f) I(levels(f))),
             dates = I(names(x)[vapply(x, inherits, NA, "Date")]))
}

kinds <- list(
  fmt = function(x = numbers(size()), digits = sample(c(1:10, 4, 7), 1))
    list(x = exact(x), digits = digits, text = I(format(x, digits = digits))),
  round = function(x = numbers(size()), digits = sample(-2:8, 1))
    list(x = exact(x), digits = digits, value = exact(round(x, digits))),
  signif = function(x = numbers(size()), digits = sample(7, 1))
    list(x = exact(x), digits = digits, text = I(format(signif(x, digits), digits = 10))),
  zap = function(x = numbers(size()), digits = sample(4:8, 1))
    list(x = exact(x), digits = digits, text = I(format(zapsmall(x, digits), digits = 10))),
  pval = function(x = p_values(size()), digits = sample(7, 1))
    list(x = exact(x), digits = digits, text = I(format.pval(x, digits))),
  vector = function(n = sample(14, 1), digits = pick(4, 7), gap = sample(2, 1)) {
    x <- setNames(numbers(n), labels(n))
    list(names = I(names(x)), x = exact(unname(x)), digits = digits, gap = gap,
         text = printed(print(x, digits = digits, print.gap = gap)))
  },
  matrix = function(n = size(), p = sample(9, 1), digits = pick(4, 7)) {
    columns <- setNames(replicate(p, numbers(n), simplify = FALSE), labels(p))
    x <- do.call(cbind, columns)
    rownames(x) <- labels(n)
    table_case(columns, rownames(x), printed(print(x, digits = digits)), digits = digits)
  },
  frame = function(n = size(), p = sample(9, 1)) {
    column <- function() pick(numbers(n), sample(c(NA, 1e5L, 1:9), n), sample(c(NA, labels(n)), n),
                              sample(c(TRUE, FALSE, NA), n, TRUE))
    columns <- setNames(replicate(p, column(), simplify = FALSE), labels(p))
    columns <- Filter(function(column) !all(is.na(column)), c(list(id = seq_len(n)), columns))
    x <- data.frame(columns, check.names = FALSE)
    table_case(columns, rownames(x), printed(x), digits = 7)
  },
  anova = function(n = size()) {
    columns <- list(Df = sample(c(NA, 1:3, -2, 1e5), n), `Resid. Df` = as.double(sample(2e5, n)))
    for (name in sample(c("Sum Sq", "RSS", "AIC", "F value", "F", "Cp", "LRT", "Deviance"), 4))
      columns[[name]] <- numbers(n)
    if (runif(1) < 0.7) columns[[pick("Pr(>F)", "Pr(>Chi)")]] <- p_values(n)
    x <- data.frame(columns, row.names = labels(n), check.names = FALSE)
    class(x) <- c("anova", "data.frame")
    table_case(columns, rownames(x), printed(x))
  },
  coefficients = function(n = size()) {
    x <- cbind(Estimate = numbers(n, FALSE), `Std. Error` = abs(numbers(n, FALSE)),
               `t value` = numbers(n, FALSE), `Pr(>|t|)` = p_values(n))
    x[is.na(x)] <- 0.5
    if (n > 1 && runif(1) < 0.2) x[sample(n, 1), ] <- NA
    columns <- as.list(as.data.frame(x))
    rownames(x) <- labels(n)
    table_case(columns, rownames(x), printed(printCoefmat(x, digits = 4, na.print = "NA")))
  },
  summary = function() frame_case(sample(14, 1), summary),
  column_summary = function() frame_case(sample(14, 1), function(x) summary(x[[1]])),
  str = function() frame_case(sample(14, 1), str),
  cor = function(n = sample(2:12, 1), p = sample(2:4, 1), method = pick("pearson", "spearman", "kendall"),
                 use = pick("everything", "na.or.complete", "pairwise.complete.obs")) {
    columns <- setNames(replicate(p, sample(c(NA, 1:9 / 4), n, TRUE), simplify = FALSE), labels(p))
    value <- suppressWarnings(cor(do.call(cbind, columns), use = use, method = method))
    table_case(columns, NULL, NULL, use = use, method = method, value = I(round(c(value), 12)))
  },
  # Up to five points are fitted exactly, and reweighting would then follow rounding noise.
  lowess = function(n = sample(c(2:30, 150), 1), iterations = pick(0, 3) * (n > 5)) {
    x <- sample(pick(5, 1000), n, TRUE) / 10
    y <- round(x / 10 + rt(n, 2), 2)
    list(x = I(x), y = I(y), iterations = iterations,
         value = I(round(lowess(x, y, iter = iterations)$y, 10)))
  }
)

as_line <- function(case) jsonlite::toJSON(case, auto_unbox = TRUE, na = "null", null = "null", digits = NA)
sections <- vapply(names(kinds), function(kind) {
  cases <- replicate(count, as_line(kinds[[kind]]()))
  sprintf('"%s": [\n%s\n]', kind, paste(cases, collapse = ",\n"))
}, "")
writeLines(c("{", paste(sections, collapse = ",\n"), "}"), "printing.json")
