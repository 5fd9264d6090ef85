"""``modsel select``: the whole job on a user's file."""

import json
from pathlib import Path
from typing import Any

import click
from click import option
from click.core import ParameterSource

from modsel.loading import quick_imports

_FILE = click.Path(dir_okay=False, path_type=Path)
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_EXAMPLES = """\b
Examples:
  modsel select plots.csv "mass ~ depth + site * rain"
  modsel select nests.xlsx "eggs ~ . - id" --family poisson --report nests.html
  modsel select owls.csv "calls ~ food * sex + (1 | nest)" --family negbin
  modsel select isles.csv "area: n ~ log(area)" "isolation: n ~ dist"
  modsel select isles.csv hypotheses.txt --report isles.docx
"""


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


@click.command("select", epilog=_EXAMPLES, no_args_is_help=False)
@click.argument("data", required=False, type=_FILE, metavar="DATA")
@click.argument("formulas", nargs=-1, metavar="FORMULA...")
@option(
    "--family",
    metavar="NAME",
    help="gaussian, binomial, poisson, negbin, nbinom1, Gamma, inverse.gaussian, beta, "
    "betabinomial, truncated_poisson, truncated_negbin, quasipoisson or quasibinomial. "
    "Default: gaussian; binomial for a 0/1, text or cbind() response.",
)
@option("--link", metavar="NAME", help="Such as log or probit. Default: the family's own.")
@option("--weights", metavar="COLUMN", help="Prior weights, or a proportion's trials.")
@option(
    "--fitter",
    type=_choice("lm", "glm", "lmer", "glmer", "zeroinfl", "hurdle", "betareg", "gls"),
    help="Default: the one that the formula and the options call for.",
)
@option("--zi", metavar="FORMULA", help='A zero part, such as "~ 1" or "~ depth".')
@option("--dispersion", metavar="FORMULA", help='Terms for the dispersion, such as "~ site".')
@option("--correlation", metavar="SPEC", help='Such as "corAR1(form = ~ year | site)".')
@option("--variance", metavar="SPEC", help='Such as "varIdent(form = ~ 1 | treatment)".')
@option("--nagq", type=click.IntRange(1), metavar="N", help="Quadrature points. Default: 1.")
@option(
    "--criterion",
    type=_choice("aicc", "aic", "bic", "qaicc", "qaic", "qbic"),
    help="Default: aicc; qaicc for a quasi family.",
)
@option("--c-hat", type=float, help="The overdispersion to allow for. Default: the full model's.")
@option(
    "--search",
    type=_choice("auto", "all", "best", "stepwise"),
    help="All subsets, the exact best 100, or stepwise. Default: the first that is practical.",
)
@option("--fixed", metavar="TERMS", multiple=True, help='Terms for every model, as in "a + b".')
@option("--subset", metavar="RULE", help='Such as "dc(x, I(x^2))" or "!(a & b)".')
@option("--max-terms", type=click.IntRange(0), metavar="N", help="The most terms in a model.")
@option("--max-cor", type=float, help="Keep apart predictors more correlated than this.")
@option("--time-limit", type=float, metavar="SECONDS", help="For --search best. Default: 60.")
@option("--average", type=_choice("full", "conditional"), help="Default: full.")
@option("--level", type=float, help="The confidence level. Default: 0.95.")
@option("--top", type=click.IntRange(1), metavar="N", help="Models to print. Default: 10.")
@option("--slopes", is_flag=True, help="Print each predictor's average effect on the response.")
@option("--predict", type=_FILE, help="Predict for the rows of this file.")
@option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
@option("--tables", type=_FILE, help="Write the tables to OUT.xlsx, or OUT.csv and its siblings.")
@option("--report", type=_FILE, help="Write OUT.html, OUT.pdf or OUT.docx, and OUT.qmd to edit.")
@option("--render", type=_FILE, help="Only render this edited .qmd, to --report or to .html.")
@option("--overwrite", is_flag=True, help="Replace files that exist, but never an input.")
@option("--missing", metavar="MARK", multiple=True, help="Marks a missing value, besides NA.")
@option("--text", metavar="COLUMN", multiple=True, help="Read this column as names of groups.")
@option("--decimal", type=_choice(".", ","), help="The decimal mark, if it is unclear.")
@option("--dates", type=_choice("dmy", "mdy"), help="The order in 01/02/2024, if it is unclear.")
@option("--sheet", metavar="NAME", help="A workbook's sheet, or a data frame of an .RData file.")
@option("--skip", type=click.IntRange(0), metavar="N", help="Rows above the column names.")
@option("--footer", type=click.IntRange(0), metavar="N", help="Rows of totals or notes at the end.")
@option("--units", is_flag=True, help="Skip a row of units beneath the column names.")
@option("--no-header", "header", flag_value=False, default=True, help="Call the columns V1, V2...")
@option("--separator", metavar="CHAR", help="A character, `tab` or `space`.")
@option("--encoding", metavar="NAME", help="The text's encoding, if it is misjudged.")
def command(
    data: Path | None,
    formulas: tuple[str, ...],
    predict: Path | None,
    as_json: bool,
    tables: Path | None,
    report: Path | None,
    render: Path | None,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Rank, check and average your hypotheses, or the subsets of a model, from a file.

    DATA is a CSV or other text file, a workbook, Parquet, or a file of R, SPSS or Stata.
    FORMULA is in R's notation: `a * b` adds an interaction, `(1 | site)` a random effect, `.`
    stands for all other columns, and a name with spaces goes in backticks, inside single quotes.

    One formula is a full model, whose subsets are ranked. Several, each bare or as `name: formula`,
    are ranked as they stand, as are those in a text file, one to a line.
    """
    source = click.get_current_context().get_parameter_source
    given = {k: v for k, v in settings.items() if source(k) != ParameterSource.DEFAULT}
    if render and (data or given or predict or as_json or tables):
        raise click.UsageError("--render goes only with --report and --overwrite.")
    if not render and (data is None or not formulas):
        raise click.UsageError('Give a file and a formula: modsel select plots.csv "y ~ a + b"')

    # Only now, so that --help and a slip in the usage answer at once.
    with quick_imports("random"):
        from modsel.publishing.formula_lists import read_formulas
        from modsel.publishing.job import Job, render_again

    if render:
        click.echo(f"Wrote {render_again(render, report, overwrite=overwrite)}", err=True)
        return
    assert data is not None
    if "separator" in given:
        given["separator"] = _SEPARATORS.get(given["separator"], given["separator"])
    formula, lists = read_formulas(formulas)
    job = Job(data=data, formula=formula, settings=given, predict=predict, lists=lists)
    result, changes = job.run(tables=tables, report=report, overwrite=overwrite)
    if as_json:
        click.echo(json.dumps(result.as_dict(), indent=2, allow_nan=False))
    else:
        click.echo(str(result))
    for line in changes:
        click.echo(line, err=True)
