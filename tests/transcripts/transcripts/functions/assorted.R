summary(factor(plots$site))
summary(as.matrix(plots[3:4]))
str(plots)
sapply(plots, function(x) sum(is.na(x)))
colSums(is.na(plots))
mean(plots$mass, trim = .1)
mean(plots$mass, .1)
round(plots[1:2, 3:5], 1)
round(cor(plots[3:5]), digits = 2)
signif(plots[1:2, 3:5], 2)
cov(plots$area, plots$light, use = "complete.obs")
length(unique(plots$site))

nlevels(as.factor(plots$site))
table(cut(plots$mass, breaks = c(0, 30, 40, Inf), labels = c("a", "b", "c")))
table(cut(plots$mass, 3))
table(cut(plots$mass, quantile(plots$mass), include.lowest = TRUE))
range(plots$light, na.rm = TRUE)
diff(range(plots$mass))
plots[which.max(plots$mass), ]
plots[order(-plots$mass, plots$ph), ][1:2, ]
head(plots[rev(order(plots$site)), 3:4], n = 2)
outer(1:2, 1:3)
sweep(as.matrix(plots[1:2, 3:4]), 2, colMeans(plots[3:4]))
c(scale(plots$mass))[1:2]

pmax(plots$light[1:4], .5, na.rm = TRUE)
log(plots$mass[1:2], base = 2)
rev(sort(plots$mass))[1:2]
order(plots$mass, decreasing = TRUE)[1:2]
nrow(subset(plots, site %in% c("bog")))
with(subset(plots, site == "bog"), sd(mass) / sqrt(length(mass)))
tryCatch(mean(plots$mass), error = function(e) NA)
try(mean(plots$mass))
local({ x <- 2; x * 1.5 })
assign("zz", 2.5); get("zz")
for (v in c("area", "ph")) print(cor(plots[[v]], plots$mass))
for (v in c("area", "ph")) cat(v, ":", round(mean(plots[, v]), 2), "\n")

cat(sprintf("%s: %5.2f %d%%\n", "a", 2.345, 3L))
cat("a", 2.5, fill = TRUE)
message("a"); writeLines(paste("mean", round(mean(plots$mass), 2)))
print(mean(plots$mass), digits = 3)
paste0("r = ", signif(cor(plots$area, plots$mass), 3))
list(a = 1.5, b = list(c = 2.5, d = 3.5))
data.frame(m = sapply(plots[3:4], mean), s = sapply(plots[3:4], sd))
t(sapply(plots[3:4], quantile))
rbind(data.frame(a = 1.5, b = "x"), list(2.5, "y"))
rbind(plots[1:2, 3:4], colMeans(plots[3:4]))
cbind(a = c(1.5, 2), b = exp(c(1, 2)))
d <- plots; d[, c("site", "grazed")] <- lapply(d[, c("site", "grazed")], factor); summary(d$site)
d[3:4] <- scale(d[3:4]); d[1, 3:4]
d[] <- lapply(d, function(x) if (is.factor(x)) as.integer(x) else x); d[1, 1:3]
names(d)[names(d) == "ph"] <- "pH"; mean(d$pH)

d <- plots[, !(names(plots) %in% c("site", "grazed"))]; dim(d)
d <- plots[, -which(names(plots) == "site")]; ncol(d)
d <- plots[, sapply(plots, is.numeric)]; ncol(d)
d <- Filter(is.numeric, plots); ncol(d)
d$site <- NULL; d[d == 0] <- NA; sum(is.na(d))
d <- plots; d$site <- factor(d$site); levels(d$site) <- list(A = c("bog", "fen"), B = "marsh"); table(d$site)
levels(d$site)[levels(d$site) == "A"] <- "C"; table(d$site)
d$o <- factor(plots$site, ordered = TRUE); sum(d$o > "bog"); as.numeric(d$o)[48]
d$f <- factor(plots$found, levels = 0:1, labels = c("no", "yes")); table(d$f)
d$k <- as.numeric(as.character(factor(plots$depth))); mean(d$k)
d$id <- seq.int(nrow(d)); d$id2 <- 1:nrow(d); max(d$id)
d$g <- paste(d$site, d$grazed, sep = "_"); table(d$g)
rowMeans(plots[1:2, 3:5])
rowsum(plots$mass, plots$site)
mapply(rep, 1:2, 2:1)
pairwise.t.test(plots$mass, plots$site, p.adj = "bonf")
pairwise.wilcox.test(plots$mass, plots$site, p.adjust.method = "BH")
oneway.test(mass ~ site, plots)
fligner.test(mass ~ site, plots)

ks.test(plots$mass, "pnorm", mean(plots$mass), sd(plots$mass))
friedman.test(as.matrix(plots[1:8, c(3, 5, 7)]))
set.seed(1); rbinom(5, 1, .5); 
set.seed(1); rlnorm(2); replicate(2, mean(rnorm(5)))
summary(prcomp(plots[3:6], scale. = TRUE))
eigen(cor(plots[3:5]))$values
plots %>% group_by(site) %>% summarise(across(where(is.numeric), \(x) mean(x, na.rm = TRUE)))
plots %>% count(site, found) %>% group_by(site) %>% mutate(p = n / sum(n) * 100)
plots %>% filter(between(ph, 5, 6), !site %in% "bog") %>% summarise(n = n(), m = mean(mass))
plots %>% mutate(q = ntile(mass, 4), p = percent_rank(mass), c = cumsum(count)) %>% select(q, p, c) %>% head(3)
plots %>% group_by(site) %>% group_modify(~ tidy(lm(mass ~ area, .x)))
plots %>% filter(count > 5) %>% count(site, found) %>% complete(site, found, fill = list(n = 0))

plots %>% select(where(is.numeric)) %>% pivot_longer(everything()) %>% group_by(name) %>% summarise(m = mean(value, na.rm = TRUE))
plots %>% mutate_at(c("area", "ph"), ~ (scale(.) %>% as.vector)) %>% select(area, ph) %>% head(2)
plots %>% mutate_if(is.character, as.factor) %>% select(site) %>% summary()
plots %>% group_by_at(vars(site)) %>% summarise(m = mean(mass))
plots %>% .$mass %>% mean
plots %>% { mean(.$mass) }
plots %>% dplyr::select(-(site:grazed), -c(light)) %>% cor() %>% round(2)
plots %>% mutate(z = case_when(is.na(light) ~ NA_real_, light > .5 ~ 1, TRUE ~ 0), w = NA_character_) %>% count(z)
plots %>% group_by(site) %>% summarise(m = mean(mass)) %>% tibble::deframe()
tibble::enframe(c(a = 1.5, b = 2))
ff <- function(d, v) d %>% group_by(site) %>% summarise(m = mean({{ v }})); ff(plots, mass)
v <- "ph"; plots %>% summarise(m = mean(.data[[v]]), k = mean(!!sym(v)))

plots %>% summarise(across(c(area, ph), list(m = mean, s = sd))) %>% pivot_longer(everything(), names_to = c("v", ".value"), names_sep = "_")
plyr::ddply(plots, c("site", "grazed"), plyr::summarise, N = length(mass), m = mean(mass))
plyr::ddply(plots, ~site, function(d) c(m = mean(d$mass)))
reshape2::dcast(plots, site ~ grazed, mean, value.var = "mass")
expand_grid(a = 1:2, b = c(1.5, 2.5))
crossing(a = 2:1, b = c(1.5, 2.5))
nrow(na.omit(plots)); sum(complete.cases(plots)); sum(!is.na(plots$light))
var(plots[3:4])
max(table(plots$site)); table(plots$found)[["1"]] / 48; table(plots$found) / nrow(plots) * 100
cumsum(table(plots$site))
exp(cbind(a = c(x = 1.5), b = 2))
as.numeric(sub("(\\d)_(\\d)", "\\2.\\1", c("1_2", "3_4")))
tibble(s = c("1-2-3", "4")) %>% separate(s, c("a", "b"), extra = "merge", fill = "right") %>% pull(a) %>% as.numeric()
plots[1, 3:4] %>% pivot_longer(1:2, names_to = c("x", "y"), names_pattern = "(.)(.*)")

described <- function(data, column, by, .drop = TRUE) {
  pieces <- plyr::ddply(data, by, .drop = .drop, .fun = function(d, k) c(N = nrow(d), mean = mean(d[[k]])), column)
  plyr::rename(pieces, c("mean" = column))
}
described(plots, "mass", c("site", "found"))

c(log(10, 10), round(2, 2), match(1e5, c(5L, 100000L)), match(NA, c("NA", NA))) + 0.25
c(dim(matrix(nrow = 0, ncol = 3)), length(gl(2, 2, 0)), seq(5, by = 0, length.out = 2))
nchar(paste("a", NULL, character(0), "b"))

average <- function(x, n = length(x), total = sum(x)) { x <- x[!is.na(x)]; total / n }
average(plots$light)
(function(a = b * 2, b = 3) a)()

m <- lm(mass ~ area, plots)
summary(m)[[4]][8]
summary(m)[[8]]
m[[1]]

k <- factor(plots$site)
c(nlevels(k[1, drop = TRUE]), length(nrow(1:3)), length(rownames(c(a = 1))), nrow(table(k)))
length(coef(aov(mass ~ area + I(2 * area), plots)))
summary(lm(mass ~ area + I(2 * area), plots))$cov.unscaled
ncol(tidy(shapiro.test(plots$mass)))

set.seed(2)
for (i in 1:3) x <- ifelse(i > 1, rnorm(1), rnorm(2))
c(x, runif(1))
