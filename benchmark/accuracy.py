"""Compare this product with the seed recipes: `python -m benchmark.accuracy REPORT...`."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from benchmark import baselines, clustering
from benchmark.questions import generate_questions
from benchmark.runtime import CachingRuntime
from benchmark.scenes import SPLIT_SEEDS, VARIANTS, BenchmarkCase, list_cases
from benchmark.seed_vision import CONFIG, SeedVision
from xiao_hei_vln.config import Config, StageSettings
from xiao_hei_vln.evaluation.label_synonyms import LabelRules
from xiao_hei_vln.evaluation.metrics import SceneMatching, compute_scores, format_score
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.pipeline.replay import replay_bag
from xiao_hei_vln.vision.frontend import VisionFrontend

System = Callable[[BenchmarkCase, str], Sequence[SceneObject]]  # (case, variant) -> predictions
MAIN_COLUMNS = "recall precision map_25 strict_f1 points counted_exactly centre_error duplicates"
MAIN_COLUMNS += " pathology"
BOX_COLUMNS = "objects recall precision map count_error over_1m3 largest inflation pathology"


@cache
def get_seed_vision() -> SeedVision:
    """Return the seed recipes' vision, which shares the product's models."""
    return SeedVision(load_frontend("")[1])


@cache
def load_ground_truth(case: BenchmarkCase) -> Sequence[SceneObject]:
    """Return the ground-truth objects of `case`, rendering the case first if necessary."""
    case.ensure_bag("clean")
    return load_graph(case.ground_truth_path).objects


@cache
def load_frontend(disabled_stage: str) -> tuple[Config, VisionFrontend]:
    """Return the config and vision frontend with `disabled_stage` turned off ("" for none)."""
    config = CONFIG.with_overrides({f"stages.{disabled_stage}": False} if disabled_stage else {})
    return config, VisionFrontend(config, CachingRuntime(config.models))


@cache
def replay_case(case: BenchmarkCase, variant: str, disabled_stage: str) -> Snapshot:
    """Replay the `variant` bag of `case` without `disabled_stage`; return the final snapshot."""
    config, frontend = load_frontend(disabled_stage)
    return replay_bag(case.ensure_bag(variant), config, load_frontend=lambda _: frontend).snapshot


def run_product(
    case: BenchmarkCase, variant: str, disabled_stage: str = ""
) -> Sequence[SceneObject]:
    """Return the objects that this product predicts for the `variant` bag of `case`."""
    return replay_case(case, variant, disabled_stage).graph.objects


@cache
def load_masked_points(case: BenchmarkCase, variant: str) -> list[baselines.MaskedPoints]:
    """Return the seed detections in the `variant` bag of `case`, with their lidar points."""
    return baselines.collect_masked_points(case.ensure_bag(variant), get_seed_vision())


@cache
def run_seed_recipe(
    recipe: baselines.Recipe, case: BenchmarkCase, variant: str
) -> Sequence[SceneObject]:
    """Return the objects that `recipe` predicts for the `variant` bag of `case`."""
    return baselines.run_recipe(
        recipe,
        load_masked_points(case, variant),
        get_seed_vision(),
        load_ground_truth(case),
        LabelRules(),
    )


def compute_metric_cells(
    system: System, cases: Sequence[BenchmarkCase], variant: str, columns: str
) -> list[str]:
    """Score `system` over `cases`; return the formatted metrics in `columns` (space-separated)."""
    matchings = [SceneMatching(system(case, variant), load_ground_truth(case)) for case in cases]
    scores = compute_scores(matchings)
    return [format_score(scores[name]) for name in columns.split()]


def print_table(headers: str, rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown table with the space-separated `headers`, flushing after each row."""
    print(f"\n| {' | '.join(headers.split())} |\n{'| --- ' * len(headers.split())}|")
    for cells in rows:
        print(f"| {' | '.join(cells)} |", flush=True)


def report_product_accuracy(cases: Sequence[BenchmarkCase], variants: Sequence[str]) -> None:
    """Print the metrics of this product."""
    rows = ([v, *compute_metric_cells(run_product, cases, v, MAIN_COLUMNS)] for v in variants)
    print_table(f"scenes {MAIN_COLUMNS}", rows)


def report_baseline_accuracy(cases: Sequence[BenchmarkCase], variants: Sequence[str]) -> None:
    """Print the metrics of each seed recipe."""
    recipes = {
        "seed A": baselines.RECIPE_A,
        "seed B": baselines.RECIPE_B,
        "B + SigLIP": baselines.RECIPE_B_SIGLIP,
    }
    rows = (
        [v, name, *compute_metric_cells(partial(run_seed_recipe, recipe), cases, v, MAIN_COLUMNS)]
        for v in variants
        for name, recipe in recipes.items()
    )
    print_table(f"scenes system {MAIN_COLUMNS}", rows)


def report_question_accuracy(cases: Sequence[BenchmarkCase], variants: Sequence[str]) -> None:
    """Print the fraction of correct answers per form, for ground truth and each variant."""
    results_by_form: dict[str, list[list[bool]]] = defaultdict(list)
    for case in cases:
        graphs = [
            load_graph(case.ground_truth_path),
            *(replay_case(case, variant, "").graph for variant in variants),
        ]
        answerers = list(map(Answerer, graphs))
        for question in generate_questions(load_ground_truth(case), case.seed):
            results_by_form[question.form].append(
                [question.is_answered_by(answerer) for answerer in answerers]
            )
    results_by_form["all"] = [results for form in results_by_form.values() for results in form]
    rows = (
        [form, str(len(results)), *map(format_score, np.mean(results, 0))]
        for form, results in results_by_form.items()
    )
    print_table(f"form questions truth {' '.join(variants)}", rows)


def report_stage_ablation(cases: Sequence[BenchmarkCase], variants: Sequence[str]) -> None:
    """Print the metrics of this product with all stages enabled, then with each one disabled."""
    rows = (
        [
            variant,
            stage or "nothing",
            *compute_metric_cells(
                partial(run_product, disabled_stage=stage), cases, variant, MAIN_COLUMNS
            ),
        ]
        for variant in variants
        for stage in ("", *StageSettings.model_fields)
    )
    print_table(f"scenes without {MAIN_COLUMNS}", rows)


def report_recipe_ablation(cases: Sequence[BenchmarkCase], variants: Sequence[str]) -> None:
    """Repeat the seed reports' ablations: clustering and voxel size on A, overlap policy on B."""
    recipes = {
        f"spill: {name}": replace(baselines.RECIPE_A, clustering=strategy)
        for name, strategy in clustering.STRATEGIES.items()
    }
    for voxel_size in (0.06, 0.08, 0.10, 0.12):
        recipes[f"voxel: {voxel_size:.2f} m"] = replace(
            baselines.RECIPE_A,
            clustering=partial(clustering.cluster_by_voxels, voxel_size=voxel_size),
        )
    systems: dict[str, System] = {
        name: partial(run_seed_recipe, recipe) for name, recipe in recipes.items()
    }
    systems["overlaps: suppress"] = partial(run_seed_recipe, baselines.RECIPE_B)
    systems["overlaps: keep both"] = partial(
        run_seed_recipe, replace(baselines.RECIPE_B, overlap_policy="keep both")
    )
    systems["overlaps: alias"] = _run_with_best_aliases
    rows = (
        [variant, name, *compute_metric_cells(system, cases, variant, BOX_COLUMNS)]
        for variant in variants
        for name, system in systems.items()
    )
    print_table(f"scenes arm {BOX_COLUMNS}", rows)


def _run_with_best_aliases(case: BenchmarkCase, variant: str) -> list[SceneObject]:
    """Run recipe B with aliases, relabeling each node with an alias that matches ground truth.

    This reproduces the seed report's scoring, where a node is correct under any of its labels.
    """

    def select_best_label(node: SceneObject) -> str:
        matching = SceneMatching(
            [replace(node, label=label) for label in (node.label, *node.aliases)],
            load_ground_truth(case),
        )
        return matching.objects[min((i for i, _ in matching.matches), default=0)].label

    nodes = run_seed_recipe(replace(baselines.RECIPE_B, overlap_policy="alias"), case, variant)
    return [replace(node, label=select_best_label(node)) for node in nodes]


def main() -> None:
    """Print the reports named on the command line."""
    reports = {
        "table": report_product_accuracy,
        "baselines": report_baseline_accuracy,
        "questions": report_question_accuracy,
        "stages": report_stage_ablation,
        "seeds": report_recipe_ablation,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", choices=reports)
    parser.add_argument("--split", default="validation", choices=SPLIT_SEEDS)
    parser.add_argument("--variants", nargs="+", default=VARIANTS, choices=VARIANTS)
    parser.add_argument("--scenes", nargs="+", help="default: all")
    arguments = parser.parse_args()
    cases = [
        case
        for case in list_cases(arguments.split)
        if case.name in (arguments.scenes or [case.name])
    ]
    object_count = sum(len(load_ground_truth(case)) for case in cases)
    print(f"{len(cases)} {arguments.split} scenes, {object_count} objects")
    for report in arguments.reports:
        reports[report](cases, arguments.variants)


if __name__ == "__main__":
    main()
