"""From sources to a folder of prepared Parquet."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from boostbench.datasets.builtin.public import bundled_source
from boostbench.datasets.builtin.synthetic import synthetic_source, synthetic_task
from boostbench.datasets.columns.labels import Labels, check_precision, infer_labels
from boostbench.datasets.encoding import Column, Encoding
from boostbench.datasets.formats import open_sources
from boostbench.datasets.pipeline.features import SelectedFeature, select_features
from boostbench.datasets.pipeline.first_pass import ColumnArrays, ScratchFile, first_pass
from boostbench.datasets.pipeline.groups import GroupCounts, sort_by_group
from boostbench.datasets.pipeline.split import PART_WORDS, PARTS, PartAssignment, required_parts
from boostbench.datasets.prepared.schema import Feature, PartName, Prepared, fingerprint
from boostbench.datasets.prepared.writer import PartBatch, PartWriter, write_parts
from boostbench.datasets.spec import DataSpec, Split, Synthetic
from boostbench.datasets.storage.files import File
from boostbench.datasets.storage.source import Source, prefetch
from boostbench.errors import InputError


def build(
    spec: DataSpec, files: dict[PartName, list[File]], rows: int | None, folder: Path
) -> Prepared:
    sources = open_sources(files, spec)
    if spec.data == "synthetic":
        shape = spec.synthetic or Synthetic()
        shape, rows = shape.model_copy(update={"rows": rows or shape.rows}), None
        task = synthetic_task(shape, spec.task)
        spec = spec.model_copy(update={"task": task})
        sources = {"train": synthetic_source(shape, task), **sources}
    elif "train" not in sources:
        sources = {"train": bundled_source(spec.data, spec.target), **sources}
    with TemporaryDirectory(dir=folder) as temp:
        return _build(spec, sources, rows, folder, Path(temp))


def _build(
    spec: DataSpec, sources: dict[PartName, Source], rows: int | None, folder: Path, temp: Path
) -> Prepared:
    scratch = first_pass(spec, sources, temp / "parsed.arrow")
    labels = infer_labels(scratch.target, spec)
    check_precision(scratch.target.name, labels, scratch.target.distinct)
    assignment = PartAssignment(scratch)
    assignment.split(spec.split, labels, rows)
    counts = GroupCounts(assignment, labels)
    if spec.split.valid_share and counts.untrainable.any():
        # Otherwise a validation share could cost a small group its model, and so its test rows.
        assignment.train_on_valid_rows(counts.untrainable)
        counts = GroupCounts(assignment, labels)
    parts = _parts(spec.split, counts)
    notes = [note for source in sources.values() for note in source.notes]
    notes += labels.notes + assignment.notes + counts.leave_out_untrainable() + scratch.roles.notes
    selected, feature_notes = select_features(assignment)

    batches = chain.from_iterable(prefetch(_batches(counts, labels, selected, parts)))
    writers = write_parts(batches, temp if scratch.group_by else folder)
    if scratch.group_by:
        writers = {part: _sorted_by_group(writer, folder) for part, writer in writers.items()}
    _encoding(scratch, selected).save(folder / "encoding.json")
    features = [Feature(name=f.column.name, levels=f.column.level_count) for f in selected]
    digests = {part: writer.digest for part, writer in writers.items()}
    return Prepared(
        fingerprint=fingerprint(labels.task, features, digests),
        task=labels.task,
        target=scratch.roles.target,
        classes=labels.classes,
        features=features,
        weighted="weight" in scratch.keys,
        parts={part: writer.part for part, writer in writers.items()},
        groups=counts.groups(parts),
        encoding=str(folder / "encoding.json"),
        notes=list(dict.fromkeys(notes + feature_notes + scratch.inference.rescaling_notes)),
    )


def _parts(split: Split, counts: GroupCounts) -> list[PartName]:
    parts = required_parts(split, {part: counts.sizes[code].sum() for part, code in PARTS.items()})
    if counts.untrainable.all():
        whose = "each group's" if counts.names else "the"
        raise InputError(f"{whose} training rows are all of one class. Change the split.")
    for part in parts:
        if not counts.sizes[PARTS[part], ~counts.untrainable].any():
            raise InputError(f"no group that can be trained has {PART_WORDS[part]} rows.")
    return parts


def _batches(
    counts: GroupCounts, labels: Labels, selected: list[SelectedFeature], parts: list[PartName]
) -> Iterator[list[PartBatch]]:
    assignment, start, indices = counts.assignment, 0, counts.indices()
    for codes, block in assignment.blocks("weight", "group", *(f.key for f in selected)):
        batches = []
        for part in parts:
            rows = np.flatnonzero(codes == PARTS[part])
            # A separate test file counts its own rows.
            first = assignment.scratch.spans.get(part, range(0)).start
            columns: ColumnArrays = {"row": rows + (start - first)}
            columns["label"] = labels.encode(block["label"][rows])
            if "weight" in block:
                columns["weight"] = block["weight"][rows].astype(np.float32)
            if "group" in block:
                columns["group"] = indices[block["group"][rows]]
            for index, feature in enumerate(selected):
                columns[f"f{index}"] = feature.values(block[feature.key].take(rows))
            batches.append((part, pa.record_batch(columns)))
        yield batches
        start += len(codes)


def _sorted_by_group(unsorted: PartWriter, folder: Path) -> PartWriter:
    with PartWriter(folder / unsorted.path.name, unsorted.schema) as writer:
        for batch in sort_by_group(unsorted.path):
            writer.write(batch)
    return writer


def _encoding(scratch: ScratchFile, selected: list[SelectedFeature]) -> Encoding:
    group_by = [
        replace(p.column or Column(p.name, "text"), levels=sorted(p.dictionary.codes))
        for p in scratch.group_by
    ]
    return Encoding([feature.column for feature in selected], group_by)
