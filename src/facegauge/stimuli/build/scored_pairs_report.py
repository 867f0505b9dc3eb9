"""The report of `build --score-pairs`."""

from facegauge import words
from facegauge.report.page import Block, Chart, Figure, Findings, Page, Section, Table
from facegauge.spelling import is_for_browser, option
from facegauge.stimuli.build.methods import scored_pairs_methods
from facegauge.stimuli.build.report import draw_score_distributions
from facegauge.stimuli.build.scored_pairs import ScoredPairs
from facegauge.stimuli.embed.report import auc_in_words


def findings(scored: ScoredPairs) -> Findings:
    """The opening of the report: how many pairs were scored, and whether `fuse` can use them."""
    summary = scored.summary
    points, cautions = [], []
    done = words.count(summary["n_items"] - summary["n_unscored"], "pair")
    headline = f"Scored {done} with {scored.model}."
    if scored.same is not None:
        headline += f" {auc_in_words(summary['machine_auc'])}"
        points.append(
            f"The model's AUC on these pairs is {words.number(summary['machine_auc'], 3)}."
        )
    if summary["n_unscored"]:
        cautions.append(
            f"No score for {words.count(summary['n_unscored'], 'pair')}; the table says why."
        )
    next_step = "Give these scores with people's ratings of the same pairs, to weigh the two."
    if scored.chose_the_items:
        headline += " These pairs were chosen against this very model, so they cannot measure it."
        next_step = "Score them with another model. This one will be refused as a partner."
        cautions.append(
            f"If this is another model under the same name, rename it with {option('model')}."
        )
    elif not is_for_browser():
        points.append(f"Give machine.csv to fuse or decide as {option('machine')}.")
    return Findings(headline, points, cautions, next_step=next_step)


def sections(scored: ScoredPairs) -> list[Section]:
    """The table of scores, after their histograms if the pairs' truth is known."""
    blocks: list[Block] = [Table("Scores", scored.machine, file="machine.csv")]
    if (same := scored.same) is not None:

        def draw(figure: Figure) -> None:
            draw_score_distributions(figure.subplots(), scored.scores[same], scored.scores[~same])

        caption = "The less the two lines overlap, the better the model tells these pairs apart."
        blocks.insert(0, Chart("similarities", "How alike the pairs are", caption, draw))
    return [Section("Scores", blocks)]


PAGE: Page[ScoredPairs] = Page("Machine scores for pairs", findings, sections, scored_pairs_methods)
