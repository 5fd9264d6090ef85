# The settings under which R answers. Collation matters most: it decides reference levels.

options(width = 80, digits = 7, useFancyQuotes = FALSE)
icuSetCollate(locale = "en_US")
stopifnot(identical(sort(c("b", "B", "a", "A")), c("a", "A", "b", "B")))

suppressPackageStartupMessages({
  library(splines)
  library(MASS)
})
