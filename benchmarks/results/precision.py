"""The shipped configs in fp16 and int8: the accuracy gate, and success in closed loop."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.results.language import TASKS
from benchmarks.results.store import Store, Trial, configure
from benchmarks.results.tables import table
from benchmarks.results.two_plates import FIRST_SCENE, demonstrations
from ctp_ros.evaluation.collect import collect
from ctp_ros.learning.pipeline import export

EPISODES = 50
REDUCED = ("fp16", "int8")
DEMONSTRATIONS = {"two_plates": 1500, "bottle": 1500, "pen": 1500, "handover": 1000}


def collect_all(out: Path) -> None:
    for task, count in DEMONSTRATIONS.items():
        collect(task, count, out / task, FIRST_SCENE, 4)


def tables(store: Store, data: Path) -> Iterator[tuple[str, str]]:
    recipes = {
        "pusht": (data / "pusht_demos.npz", ["pusht"]),
        "two_plates_cat": (demonstrations(store), ["two_plates"]),
        "multitask": (store.dataset("multitask_demos", collect_all), TASKS),
    }
    gates, scores = [], []
    for name, (demos, tasks) in recipes.items():
        models = [store.model(name, configure(name), demos)]
        for precision in REDUCED:
            models.append(models[0].with_name(f"policy_{precision}.onnx"))
            job = (models[0].parent, models[-1], None, precision)
            gate = store.once([name, precision], lambda job=job: export(*job))[precision]
            rise, drift, changed = gate.values()
            gates.append((f"`{name}`", precision, f"{rise:+.1%}", f"{drift:.4f}", f"{changed:.1%}"))
        for task in tasks:
            runs = (store.episodes(model, Trial(task, EPISODES)) for model in models)
            means = (sum(episode["score"] for episode in run) / EPISODES for run in runs)
            scores.append((f"`{name}`", f"`{task}`", *(f"{mean:.3f}" for mean in means)))
    yield "precision-gate", table(("Model", "Precision", "Error", "Drift", "Choices"), gates)
    yield "precision-scores", table(("Model", "Task", "fp32", *REDUCED), scores)
