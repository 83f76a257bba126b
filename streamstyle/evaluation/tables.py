"""An evaluation as tables of text, which the terminal, the HTML report and the benchmarks all show."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from streamstyle.evaluation.metrics import CONFIDENT, Forced, Metrics, Rate
from streamstyle.evaluation.paper import METHODS, Experiment
from streamstyle.evaluation.results import Evaluation

MAX_CLASS_COLUMNS = 3  # more would not fit a terminal, so only the lowest rate is shown


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Counted(str):
    """A rate as text, with counts that a page has room to show."""

    counts: str


def formatted(value: float | None, form: str) -> str:
    if not isinstance(value, Rate):
        return "-" if value is None else format(value, form)
    text = Counted(format(value, form))
    text.counts = f"{value.count:,} of {value.total:,}"
    return text


def number(value: float | None) -> str:
    return formatted(value, ".3f")


def complement(rate: float) -> float:
    return Rate.of(1 - rate, rate.total - rate.count, rate.total) if isinstance(rate, Rate) else 1 - rate


def percent(value: float | None) -> str:
    return formatted(value, ".1%")


def span(interval: tuple[float, float] | None) -> str:
    return "-" if interval is None else f"{interval[0]:.2f}-{interval[1]:.2f}"


def rate_names(classes: Collection[str]) -> list[str]:
    return list(classes) if len(classes) <= MAX_CLASS_COLUMNS else ["Lowest class"]


def rate_cells(rates: Mapping[str, float], classes: Collection[str] = ()) -> list[str]:
    """Under `rate_names` of these classes, or of the rates' own."""
    classes = classes or rates
    shown = map(rates.get, classes) if len(classes) <= MAX_CLASS_COLUMNS else [min(rates.values())]
    return list(map(number, shown))


def summary(found: Evaluation) -> str:
    protocol = found.protocol
    people = ", ".join(f"{count} {label}" for label, count in protocol.people.items())
    method = f"the model {protocol.model}" if protocol.model else f"{protocol.folds}-fold cross-validation"
    if protocol.held_out == "sites":
        method = f"each of {protocol.sites} sites left out in turn"
    cameras = (
        f"{protocol.draws} random cameras for each 3D clip" if protocol.draws else "2D clips, as they are"
    )
    clips = f"{protocol.clips} clips of {protocol.action}; people of each class: {people}"
    return f"{clips}; {protocol.measure}; {method}; {cameras}."


def forced_table(overall: Metrics) -> Table:
    def row(name: str, forced: Forced) -> list[str]:
        figures = [number(forced.balanced_accuracy), span(forced.interval), number(forced.auc)]
        return [name, *figures, *rate_cells(forced.class_rates)]

    header = ["Classifier", "Balanced accuracy", "95% interval", "AUC", *rate_names(overall.class_rates)]
    return Table(
        "Forced to answer", header, [row("FDA (published)", overall), row("PCA + k-NN", overall.pca)]
    )


def decisions_table(overall: Metrics) -> Table:
    rows = [
        [label, percent(own.coverage), percent(own.accuracy), percent(own.precision)]
        for label, own in overall.decided_by_class.items()
    ]
    rows.append(["All", percent(overall.decided.coverage), *[percent(overall.decided.accuracy)] * 2])
    return Table(
        "Free to abstain", ["Class", "Decided", "Right when decided", "Precision of the label"], rows
    )


def conduct_table(overall: Metrics) -> Table:
    shares = {
        f"A wrong class at {CONFIDENT} or more": overall.confidently_wrong,
        "A wrong label at some time": overall.ever_wrong,
        "One label, then another": overall.reversed,
        "A label, then none": overall.retracted,
        "No probability (counted wrong)": complement(overall.answered),
        "Split into several tracks": overall.split,
    }
    rows = [["Calibration error", number(overall.calibration_error)]]
    return Table(
        "Trust", ["Figure", "Value"], rows + [[name, percent(share)] for name, share in shares.items()]
    )


def reasons_table(found: Evaluation) -> Table:
    rows = [[reason, percent(share)] for reason, share in found.reasons.items()]
    return Table("Reasons for not deciding", ["Reason", "Trials"], rows)


def coverage_table(found: Evaluation) -> Table:
    rows = [
        [f"{point['threshold']:.2f}", percent(point["coverage"]), percent(point["accuracy"])]
        for point in found.coverage_curve
        if round(point["threshold"] * 1000) % 100 == 0
    ]
    return Table("Accuracy against coverage", ["Least probability", "Answered", "Right"], rows)


def confusion_table(found: Evaluation) -> Table:
    rows = [
        [label, *(formatted(share, ".2f") for share in shares.values())]
        for label, shares in found.confusion.items()
    ]
    return Table("Likeliest class", ["True class", *found.classes], rows)


def comparison_table(title: str, parts: Mapping[str, Metrics], first: str = "") -> Table:
    classes = sorted({label for own in parts.values() for label in own.class_rates})
    rows = [
        [
            name,
            number(own.balanced_accuracy),
            *rate_cells(own.class_rates, classes),
            number(own.auc),
            number(own.pca.balanced_accuracy),
            percent(own.decided.coverage),
            percent(own.decided.accuracy),
        ]
        for name, own in parts.items()
    ]
    rates = rate_names(classes)
    return Table(title, [first, "FDA", *rates, "AUC", "PCA", "Decided", "Right"], rows)


def breakdown_tables(found: Evaluation) -> dict[str, Table]:
    return {kind: comparison_table(f"By {kind.replace('_', ' ')}", parts) for kind, parts in found.by.items()}


def paper_table(experiment: Experiment) -> Table:
    header = ["Classifier", "Balanced accuracy", *rate_names(experiment.fda.class_rates)]
    rows = [
        [method, number(rates.balanced_accuracy), *rate_cells(rates.class_rates)]
        + ([span(rates.spread)] if rates.spread else [])
        for method, rates in zip(METHODS, [*experiment.pca, experiment.fda], strict=True)
    ]
    return Table(
        f"Where the action was found, trained on {experiment.training}",
        header + ["90% of draws"] * bool(experiment.fda.spread),
        rows,
    )


def all_tables(found: Evaluation) -> list[Table]:
    tables = [
        forced_table(found.overall),
        *([confusion_table(found)] if len(found.classes) > 2 else []),
        decisions_table(found.overall),
        reasons_table(found),
        conduct_table(found.overall),
        coverage_table(found),
        *breakdown_tables(found).values(),
        *map(paper_table, found.paper),
    ]
    return [table for table in tables if table.rows]
