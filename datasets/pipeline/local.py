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
from boostbench.datasets.columns.roles import with_implied_roles
from boostbench.datasets.encoding import Column, Encoding, to_float32
from boostbench.datasets.formats import open_sources
from boostbench.datasets.pipeline.features import SelectedFeature, select_features
from boostbench.datasets.pipeline.first_pass import ColumnArrays, ScratchFile, first_pass
from boostbench.datasets.pipeline.folds import fold_groups, make_folds
from boostbench.datasets.pipeline.groups import GroupCounts, sort_rows
from boostbench.datasets.pipeline.leaks import LeakCheck
from boostbench.datasets.pipeline.queries import are_contiguous, check_queries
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
        task = synthetic_task(shape, "ranking" if spec.query else spec.task)
        spec = spec.model_copy(update={"task": task})
        sources = {"train": synthetic_source(shape, task), **sources}
    elif "train" not in sources:
        sources = {"train": bundled_source(spec.data, spec.target), **sources}
    spec = with_implied_roles(spec, sources["train"])
    with TemporaryDirectory(dir=folder) as temp:
        return _build(spec, sources, rows, folder, Path(temp))


def _build(
    spec: DataSpec, sources: dict[PartName, Source], rows: int | None, folder: Path, temp: Path
) -> Prepared:
    scratch = first_pass(spec, sources, temp / "parsed.arrow")
    labels = infer_labels(scratch.target, spec)
    check_precision(scratch.target.name, labels, scratch.target.distinct)
    assignment = PartAssignment(scratch)
    assignment.choose_rows(spec.split, labels, rows)
    queries = assignment.queries
    query_notes = [] if queries is None else check_queries(assignment, queries)
    if spec.folds:
        assignments = make_folds(assignment, spec.folds, spec.split, labels)
    else:
        assignment.split(spec.split, labels)
        assignments = [assignment]
    # One for each fold, or else one in all.
    splits = [_counts(each, spec.split, labels) for each in assignments]
    parts, *_ = [_parts(spec, counts) for counts in splits]
    notes = [note for source in sources.values() for note in source.notes]
    notes += labels.notes + assignment.notes + query_notes
    notes += splits[0].leave_out_untrainable() + scratch.roles.notes
    selected, feature_notes = select_features(assignment)

    first, *others = (
        chain.from_iterable(
            prefetch(_batches(counts, labels, selected, parts, index if spec.folds else None))
        )
        for index, counts in enumerate(splits)
    )
    # The folds are alike, so the first stands for all.
    leaks = LeakCheck(
        spec,
        [f.column for f in selected],
        splits[0].part_sizes,
        labels.class_sizes(scratch.target.counts),
    )
    unsorted = scratch.group_by or (queries is not None and not are_contiguous(assignment, queries))
    batches = chain(prefetch(leaks.watch(first)), *others)
    writers = write_parts(batches, temp if unsorted else folder)
    if unsorted:
        writers = {part: _sorted(writer, folder) for part, writer in writers.items()}
    _encoding(scratch, selected, spec.folds or 0).save(folder / "encoding.json")
    features = [Feature(name=f.column.name, levels=f.column.level_count) for f in selected]
    digests = {part: writer.digest for part, writer in writers.items()}
    has_offset = "offset" in scratch.keys
    return Prepared(
        # A digest has no column names, so it cannot tell an offset from a weight.
        fingerprint=fingerprint(
            labels.task, features, (digests, "offset") if has_offset else digests
        ),
        task=labels.task,
        target=scratch.roles.target,
        classes=labels.classes,
        features=features,
        weighted="weight" in scratch.keys,
        has_offset=has_offset,
        has_entities=assignment.entities is not None,
        parts={part: writer.part for part, writer in writers.items()},
        groups=fold_groups(splits, parts) if spec.folds else splits[0].groups(parts),
        folds=spec.folds or 0,
        encoding=str(folder / "encoding.json"),
        notes=list(dict.fromkeys(notes + feature_notes + scratch.inference.rescaling_notes)),
        leaks=leaks.sentences(),
    )


def _counts(assignment: PartAssignment, split: Split, labels: Labels) -> GroupCounts:
    counts = GroupCounts(assignment, labels)
    if split.valid_share and counts.untrainable.any():
        # Otherwise a validation share could cost a small group its model, and so its test rows.
        assignment.train_on_valid_rows(counts.untrainable)
        counts = GroupCounts(assignment, labels)
    return counts


def _parts(spec: DataSpec, counts: GroupCounts) -> list[PartName]:
    if spec.folds and counts.untrainable.all():
        raise InputError(
            "a fold's training rows are all of one class. With folds, each class must be in at "
            f"least {counts.assignment.counted(2)}."
        )
    parts = required_parts(spec.split, counts.part_sizes)
    if counts.untrainable.all():
        whose = "each group's" if counts.names else "the"
        raise InputError(f"{whose} training rows are all of one class. Change the split.")
    for part in parts:
        if not counts.sizes[PARTS[part], ~counts.untrainable].any():
            raise InputError(f"no group that can be trained has {PART_WORDS[part]} rows.")
    return parts


def _batches(
    counts: GroupCounts,
    labels: Labels,
    selected: list[SelectedFeature],
    parts: list[PartName],
    fold: int | None,
) -> Iterator[list[PartBatch]]:
    assignment, start, indices = counts.assignment, 0, counts.indices()
    for codes, block in assignment.blocks(
        "weight", "offset", "query", "entity", "group", *(f.key for f in selected)
    ):
        batches = []
        ids = {
            each.key: each.of(block) for each in (assignment.queries, assignment.entities) if each
        }
        for part in parts:
            rows = np.flatnonzero(codes == PARTS[part])
            # A separate test file counts its own rows.
            first = assignment.scratch.spans.get(part, range(0)).start
            columns: ColumnArrays = {"row": rows + (start - first)}
            columns["label"] = labels.encode(block["label"][rows])
            if "weight" in block:
                columns["weight"] = block["weight"][rows].astype(np.float32)
            if "offset" in block:
                columns["offset"] = to_float32(block["offset"][rows])
            columns |= {key: numbers[rows] for key, numbers in ids.items()}
            if fold is not None:
                columns["group"] = np.full(len(rows), fold, np.int32)
            elif "group" in block:
                columns["group"] = indices[block["group"][rows]]
            for index, feature in enumerate(selected):
                columns[f"f{index}"] = feature.values(block[feature.key].take(rows))
            batches.append((part, pa.record_batch(columns)))
        yield batches
        start += len(codes)


def _sorted(unsorted: PartWriter, folder: Path) -> PartWriter:
    with PartWriter(folder / unsorted.path.name, unsorted.schema) as writer:
        for batch in sort_rows(unsorted.path):
            writer.write(batch)
    return writer


def _encoding(scratch: ScratchFile, selected: list[SelectedFeature], folds: int) -> Encoding:
    group_by = [
        replace(p.column or Column(p.name, "text"), levels=sorted(p.dictionary.codes))
        for p in scratch.group_by
    ]
    offset = scratch.keys["offset"].column if "offset" in scratch.keys else None
    return Encoding(
        [feature.column for feature in selected],
        group_by,
        offset,
        folds,
        scratch.sources["train"].vectors,
    )
