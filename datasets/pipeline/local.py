"""From sources to a folder of prepared Parquet."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from boostbench.datasets.builtin.public import bundled
from boostbench.datasets.builtin.synthetic import synthetic, synthetic_task
from boostbench.datasets.columns.labels import Labels, check_precision, decide_labels
from boostbench.datasets.encoding import Column, Encoding
from boostbench.datasets.formats import open_sources
from boostbench.datasets.names import counted
from boostbench.datasets.pipeline.features import Kept, keep_features
from boostbench.datasets.pipeline.first_pass import Block, Stage, staged
from boostbench.datasets.pipeline.groups import GroupCounts, by_group
from boostbench.datasets.pipeline.split import CODES, Assignment
from boostbench.datasets.prepared.schema import Feature, PartName, Prepared, fingerprint
from boostbench.datasets.prepared.writer import PartWriter
from boostbench.datasets.spec import DataSpec, Split, Synthetic
from boostbench.datasets.storage.files import File
from boostbench.datasets.storage.source import Source, ahead
from boostbench.errors import InputError

WORDS = {"train": "training", "valid": "validation", "test": "test"}


def build(
    spec: DataSpec, files: dict[PartName, list[File]], rows: int | None, folder: Path
) -> Prepared:
    sources = open_sources(files, spec)
    if spec.data == "synthetic":
        shape = spec.synthetic or Synthetic()
        shape, rows = shape.model_copy(update={"rows": rows or shape.rows}), None
        task = synthetic_task(shape, spec.task)
        spec = spec.model_copy(update={"task": task})
        sources = {"train": synthetic(shape, task), **sources}
    elif "train" not in sources:
        sources = {"train": bundled(spec.data, spec.target), **sources}
    with TemporaryDirectory(dir=folder) as scratch:
        return _build(spec, sources, rows, folder, Path(scratch))


def _build(
    spec: DataSpec, sources: dict[PartName, Source], rows: int | None, folder: Path, scratch: Path
) -> Prepared:
    stage = staged(spec, sources, scratch / "staged.arrow")
    labels = decide_labels(stage.target, spec)
    check_precision(stage.target.name, labels, stage.target.distinct)
    assignment = Assignment(stage)
    assignment.split(spec.split, labels, rows)
    census = GroupCounts(assignment, labels)
    if spec.split.valid_share and census.untrainable.any():
        # Otherwise a validation share could cost a small group its model, and so its test rows.
        assignment.train_on_valid_rows(census.untrainable)
        census = GroupCounts(assignment, labels)
    parts = _parts(spec.split, census)
    notes = [note for source in sources.values() for note in source.notes]
    notes += labels.notes + assignment.notes + _settle_groups(census) + stage.roles.notes
    kept, feature_notes = keep_features(assignment)

    writers = _write(_batches(assignment, labels, census, kept, parts), folder, scratch)
    _encoding(stage, kept).save(folder / "encoding.json")
    features = [Feature(name=f.column.name, levels=f.column.level_count) for f in kept]
    digests = {part: writer.digest for part, writer in writers.items()}
    return Prepared(
        fingerprint=fingerprint(labels.task, features, digests),
        task=labels.task,
        target=stage.roles.target,
        classes=labels.classes,
        features=features,
        weighted="weight" in stage.keys,
        parts={part: writer.part for part, writer in writers.items()},
        groups=census.groups(parts),
        encoding=str(folder / "encoding.json"),
        notes=list(dict.fromkeys(notes + feature_notes + stage.inference.rescaling_notes)),
    )


def _parts(split: Split, census: GroupCounts) -> list[PartName]:
    """Return the parts that the split asks for, having checked that each has rows."""
    wanted = {"train": True, "valid": split.has_valid, "test": split.test != 0}
    parts = [part for part in CODES if wanted[part]]
    for part in parts:
        if not census.sizes[CODES[part]].any():
            raise InputError(f"the split leaves no {WORDS[part]} rows.")
    if census.untrainable.all():
        whose = "each group's" if census.names else "the"
        raise InputError(f"{whose} training rows are all of one class. Change the split.")
    for part in parts:
        if not census.sizes[CODES[part], ~census.untrainable].any():
            raise InputError(f"no group that can be trained has {WORDS[part]} rows.")
    return parts


def _settle_groups(census: GroupCounts) -> list[str]:
    skipped = int(census.untrainable[census.order].sum())
    if not skipped:
        return []
    rows = counted(census.leave_out_untrainable(), "row")
    return [f"Left out {counted(skipped, 'group')} ({rows}) with no training rows, or one class."]


def _batches(
    assignment: Assignment,
    labels: Labels,
    census: GroupCounts,
    kept: list[Kept],
    parts: list[PartName],
) -> Iterator[dict[PartName, pa.RecordBatch]]:
    start, indices = 0, census.indices()
    for codes, block in assignment.blocks("weight", "group", *(f.staged for f in kept)):
        batches = {}
        for part in parts:
            rows = np.flatnonzero(codes == CODES[part])
            # A separate test file counts its own rows.
            first = assignment.stage.spans.get(part, range(0)).start
            columns: Block = {
                "row": rows + (start - first),
                "label": labels.of(block["label"][rows]),
            }
            if "weight" in block:
                columns["weight"] = block["weight"][rows].astype(np.float32)
            if "group" in block:
                columns["group"] = indices[block["group"][rows]]
            for index, feature in enumerate(kept):
                columns[f"f{index}"] = feature.values(block[feature.staged].take(rows))
            batches[part] = pa.record_batch(columns)
        yield batches
        start += len(codes)


def _write(
    blocks: Iterator[dict[PartName, pa.RecordBatch]], folder: Path, scratch: Path
) -> dict[PartName, PartWriter]:
    writers: dict[PartName, PartWriter] = {}
    with ExitStack() as stack:
        for batches in ahead(blocks):
            for part, batch in batches.items():
                if part not in writers:
                    schema = batch.schema
                    path = (scratch if "group" in schema.names else folder) / f"{part}.parquet"
                    writers[part] = stack.enter_context(PartWriter(path, schema))
                writers[part].write(batch)
    if "group" in schema.names:
        for part, unsorted in list(writers.items()):
            with PartWriter(folder / unsorted.path.name, schema) as writers[part]:
                for batch in by_group(unsorted.path):
                    writers[part].write(batch)
    return writers


def _encoding(stage: Stage, kept: list[Kept]) -> Encoding:
    group_by = [
        replace(
            reader.column or Column(reader.name, "text"), levels=sorted(reader.dictionary.codes)
        )
        for reader in stage.group_by
    ]
    return Encoding([feature.column for feature in kept], group_by)
