"""The commands on runs. Each parses options, calls one public function and prints."""

import click

from kbzoo.src.zoo.commands.cleaning import audit_command, duplicates_command, review_command
from kbzoo.src.zoo.commands.evaluate import evaluate_command
from kbzoo.src.zoo.commands.fit import fit_command
from kbzoo.src.zoo.commands.inspection import (
    contexts_command,
    embeddings_command,
    paths_command,
    report_command,
    rules_command,
)
from kbzoo.src.zoo.commands.queries import predict_command, score_command
from kbzoo.src.zoo.commands.review import discover_command, extract_command, why_command
from kbzoo.src.zoo.commands.serving import export_command, serve_command
from kbzoo.src.zoo.commands.tune import tune_command
from kbzoo.src.zoo.commands.update import update_command

COMMANDS: list[click.Command] = [
    fit_command,
    update_command,
    evaluate_command,
    predict_command,
    score_command,
    discover_command,
    review_command,
    audit_command,
    duplicates_command,
    why_command,
    extract_command,
    report_command,
    embeddings_command,
    contexts_command,
    paths_command,
    rules_command,
    export_command,
    serve_command,
    tune_command,
]
