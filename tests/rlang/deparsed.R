# Writes deparsed.json: random expressions, and the text that R gives back for each.
set.seed(1)
atoms <- c("a", "alpha", "`b c`", "été", "longer_name.x", "2", ".5", "1e5", "123456.789", "1e-4",
           "2L", "'s\\n'", "TRUE", "NULL", "NA", "0.1234567890123456789", "0x1F")
operators <- c("+", "+", "+", "-", "*", "/", "^", ":", "%in%", "%%", "%/%", "&", "||", "~", "==")
grow <- function(depth) {
  if (depth == 0) return(sample(atoms, 1))
  part <- function(...) grow(depth - 1)
  switch(sample(c(1, 1, 1, 1, 2:6), 1),
    paste(part(), sample(operators, 1), part()),
    paste0(sample(c("-", "!", "~"), 1), part()),
    paste0("(", part(), ")"),
    paste0("x$y[", part(), ",]"),
    paste0("s::g(k=", part(), ")"),
    paste0("f(", paste(sapply(1:3, part), collapse = ","), ")"))
}
typed <- replicate(80, grow(4))
printed <- sapply(typed, function(text) {
  tryCatch(paste(deparse(str2lang(text)), collapse = "\n"), error = function(e) NA)
})
jsonlite::write_json(data.frame(typed, printed, row.names = NULL), "deparsed.json", pretty = TRUE)
