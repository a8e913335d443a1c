"""A table for someone: risk against usefulness as k moves, and bands and groups for each column."""

from contextlib import suppress
from functools import partial

from leakspan.anonymise.estimates import Estimate
from leakspan.anonymise.models import Infeasible
from leakspan.app.figures import one_in
from leakspan.app.screens import treatments
from leakspan.app.screens.columns import rules_of
from leakspan.app.screens.fields import number_field, select_field
from leakspan.app.screens.frame import Panel
from leakspan.app.screens.tuning.curve import curve
from leakspan.app.screens.tuning.form import Form
from leakspan.app.screens.verdicts import verdict_row
from leakspan.app.screens.waiting import watch
from leakspan.app.screens.widgets import blocks, box, button, callout, card, figure, folded, grid, text
from leakspan.app.tasks import tuning
from leakspan.core.errors import LeakspanError
from leakspan.report.document import Tone
from leakspan.report.words import Words, count, percent, say
from leakspan.tables.cells import as_text
from leakspan.tables.schema import ColumnType, Role

_USUAL_K = (2, 3, 5, 10, 20, 50, 100)
_METHODS: dict[tuple[str, str | None], Words] = {
    ("local", "means"): say("Means of small groups", "Moyennes de petits groupes"),
    ("local", "ranges"): say("Ranges of small groups", "Fourchettes de petits groupes"),
    ("local", "hierarchy"): say("Standard bands, group by group", "Tranches usuelles, groupe par groupe"),
    ("optimal", None): say("The same bands for everyone", "Les mêmes tranches pour tous"),
}


def show(form: Form) -> None:
    with card():
        _trade_off(form)
    _sensitive_values(form)
    lead = say(
        "Optional. These apply before the blurring, and the estimate above starts from them.",
        "Facultatif. Ils s'appliquent avant le floutage, et l'estimation ci-dessus part de leur résultat.",
    )
    with card(say("Bands and groups", "Tranches et regroupements"), lead):
        _columns(form)
    lead = say(
        "Make the table from all its rows and attack it, as the run will. This costs nothing, and writes "
        "nothing.",
        "Produire la table avec toutes ses lignes et l'attaquer, comme le fera l'exécution. Cela ne coûte "
        "rien et n'écrit rien.",
    )
    with card(say("Try it", "Essayer"), lead):
        _trial(form)


def _trade_off(form: Form) -> None:
    screen = form.screen

    async def estimate(k: int) -> Estimate:
        return await screen.session.estimator.call(tuning.estimate, screen.project, form.place, k)

    def update() -> None:
        k = form.value("k")
        settings = repr([dict(screen.project.keys_of(form.place)) | {"k": None}])
        if settings not in known:
            known.clear()
        estimates = known.setdefault(settings, {})
        risk.clear()
        with risk:
            caption = say("chance of picking a person's row", "de chances de retrouver la ligne de quelqu'un")
            figure(one_in(k), caption, "risky")
        cautions.clear()
        with cautions:
            _beyond_k(form)

        async def own() -> Estimate:
            estimates[k] = estimates.get(k) or await estimate(k)
            return estimates[k]

        async def others() -> None:
            for other in _USUAL_K:
                with chart.redrawn(busy=True):
                    curve(estimates, k, choose)
                if other not in estimates:
                    with suppress(Infeasible):
                        estimates[other] = await estimate(other)

        def show_estimate(found: Estimate) -> None:
            figure(
                say("about {share}", "environ {share}", share=percent(1 - found.loss, 2)),
                _detail(found),
                "useful",
            )
            worst = max(found.column_losses, key=found.column_losses.__getitem__)
            share = percent(1 - found.column_losses[worst], 2)
            text(
                say(
                    "Least of all for {name}: {share}",
                    "Le moins pour {name} : {share}",
                    name=worst,
                    share=share,
                ),
                "hint",
            )
            with examples.redrawn():
                rows = zip(*(as_text(column).fill_null("") for column in found.examples), strict=True)
                grid(found.examples.columns, rows, "cells")
            chart.load(others, lambda _: curve(estimates, k, choose))

        chart.cancel()
        detail.load(own, show_estimate)

    def choose(k: int) -> None:
        field.control.set_value(str(k))

    def save_method(place: int) -> None:
        method, labels = list(_METHODS)[place]
        keys = {"method": method, "labels": labels} | ({"levels": None} if method == "local" else {})
        form.change({(key,): value for key, value in keys.items()})

    known: dict[str, dict[int, Estimate]] = {}
    with box("columns-2 trade-off"):
        with box("stack"):
            with box("across"):
                label = say("Smallest group (k)", "Plus petit groupe (k)")
                field = form.number("k", label, whole=True, required=True, least=2)
                method = form.value("method") or "optimal"
                labels = (form.value("labels") or "ranges") if method == "local" else None
                options, now = dict(enumerate(_METHODS.values())), list(_METHODS).index((method, labels))
                select_field(say("Numbers leave as", "Les nombres sortent en"), options, now, save_method)
            hint = say(
                "Everyone looks like at least k − 1 others. 5 is usual for a partner under contract, and 10 "
                "to 20 for health data or a wide audience.",
                "Chacun ressemble à au moins k − 1 autres. 5 est d'usage pour un partenaire sous contrat, et "
                "10 à 20 pour des données de santé ou un large public.",
            )
            text(hint, "hint")
            with box("figures"):
                risk, detail = box(aria_live="polite"), Panel(screen)
        chart = Panel(screen, "chart")
    cautions = box("stack")
    with folded(say("How some rows will look", "À quoi ressembleront quelques lignes")):
        examples = Panel(screen)
    with (
        folded(
            say(
                "Columns to leave out or to replace by a code",
                "Colonnes à retirer ou à remplacer par un code",
            )
        ),
        box("across"),
    ):
        schema = screen.project.schema
        form.several(
            "drop",
            say("Leave out", "Retirer"),
            [name for name in form.columns() if name not in (form.value("qi") or ())],
        )
        hint = say(
            "The code ties a person's rows together, which k does not cover.",
            "Le code relie les lignes d'une personne, ce que k ne couvre pas.",
        )
        form.several(
            "pseudonymise",
            say("Replace by a code", "Remplacer par un code"),
            schema.with_role(Role.IDENTIFIER),
            hint,
        )
    form.on_change(update)


def _beyond_k(form: Form) -> None:
    """Say when something leaves that the chance of 1 in k does not cover."""
    schema, dropped = form.screen.project.schema, form.value("drop") or ()
    if schema.person in (form.value("pseudonymise") or ()):
        words = say(
            "That chance no longer holds: the code ties each person's rows together, and a whole history "
            "often singles her out. Try the table below.",
            "Ces chances ne valent plus : le code relie les lignes de chacun, et un parcours entier suffit "
            "souvent à isoler quelqu'un. Essayez la table plus bas.",
        )
        callout(words, Tone.BAD)
    blurred = form.value("qi") or ()
    others = (*(form.value("keep") or ()), *schema.with_role(Role.OTHER))
    if kept := [name for name in dict.fromkeys(others) if name not in (*dropped, *blurred)]:
        words = say(
            "That chance holds only if no outsider knows what leaves unchanged: {names}.",
            "Ces chances ne valent que si nul au-dehors ne connaît ce qui sort tel quel : {names}.",
            names=", ".join(kept),
        )
        callout(words, Tone.WARNING)


def _detail(found: Estimate) -> Words:
    if not found.suppressed:
        return say("of the detail is kept", "du détail est conservé")
    return say(
        "of the detail is kept; {share} of the rows are left out",
        "du détail est conservé ; {share} des lignes sont écartées",
        share=percent(found.suppressed, 2),
    )


def _sensitive_values(form: Form) -> None:
    if not (names := form.value("sensitive") or form.screen.project.schema.with_role(Role.SENSITIVE)):
        return
    lead = say(
        "k hides which row is a person's, but her group's values of “{names}” may still give hers away. The "
        "officer's page counts that too, so its risk is higher than the chance above, and often 100 %. These "
        "limits lower it: try the table below to see by how much.",
        "k cache quelle ligne est celle d'une personne, mais les valeurs de « {names} » dans son groupe "
        "peuvent trahir la sienne. La page du délégué en tient compte : son risque dépasse les chances "
        "ci-dessus, et vaut souvent 100 %. Ces limites le réduisent : essayez la table plus bas pour voir de "
        "combien.",
        names=", ".join(names),
    )
    with card(say("Sensitive values", "Valeurs sensibles"), lead), box("across"):
        hint = say("With 2, no group has one value alone.", "Avec 2, aucun groupe n'a une seule valeur.")
        label = say("Different values in a group (l)", "Valeurs différentes par groupe (l)")
        form.number("l", label, hint, least=1).box.classes(remove="narrow")
        hint = say(
            "From 0 to 1, such as 0.1. Smaller is safer.", "De 0 à 1, par exemple 0,1. Plus petit, plus sûr."
        )
        label = say("Greatest gap from the whole table (t)", "Écart maximal à la table entière (t)")
        form.number("t", label, hint).box.classes(remove="narrow")


def _columns(form: Form) -> None:
    screen, schema = form.screen, form.screen.project.schema
    names = [name for name in form.columns() if schema.columns[name].type is not ColumnType.TEXT]

    def treat(name: str, rules: list[str]) -> None:
        form.change({("treat", name): rules or None})

    def weigh(name: str, weight: float | None) -> None:
        form.change({("weight_of", name): weight})

    def choose(name: str) -> None:
        editor.clear()
        weight.clear()
        with editor:
            treatments.Editor(screen, name, rules_of(screen.project, name, form.place), partial(treat, name))
        if name in (form.value("qi") or schema.with_role(Role.QUASI)):
            hint = say(
                "1 by default. More keeps more of it.",
                "1 par défaut. Plus haute, la colonne est mieux préservée.",
            )
            with weight:
                value, label = (
                    (form.value("weight_of") or {}).get(name),
                    say("Its importance", "Son importance"),
                )
                number_field(label, value, partial(weigh, name), hint).box.classes(remove="narrow")

    if names:
        first = next((name for name in names if schema.columns[name].type is ColumnType.NUMBER), names[0])
        with box("across"):
            select_field(say("Column", "Colonne"), names, first, choose)
            weight = box("across")
        editor = box("stack")
        choose(first)


def _trial(form: Form) -> None:
    screen, panel = form.screen, Panel(form.screen)

    def offer() -> None:
        project = screen.project
        job = screen.session.latest("trial", project.file)
        if job is not None and job.key == (project.state(), form.place) and not job.failed:
            return start()
        if job is not None:
            job.cancel()
        panel.cancel()
        with panel.redrawn():
            return try_button()

    def try_button() -> None:
        with box():
            button(say("Make and attack it", "La produire et l'attaquer"), start)

    def start() -> None:
        project = screen.project
        job = screen.session.job(
            "trial", project.file, (project.state(), form.place), tuning.try_table, project, form.place
        )
        watch(panel, job, say("Making the table", "Production de la table"), show_trial, failed)

    def show_trial(trial: tuning.Trial) -> None:
        verdict_row(screen, trial.verdict, trial.verdict.usefulness, mendable=True)
        words = say(
            "{share} of the detail is kept. Rows left out: {rows}.",
            "{share} du détail est conservé. Lignes écartées : {rows}.",
            share=percent(1 - trial.loss),
            rows=count(trial.suppressed_rows),
        )
        text(words)
        blocks(trial.alarms)

    def failed(error: LeakspanError) -> None:
        screen.report(error, beside_field=False)
        try_button()

    form.on_change(offer)
