"""Answers requests from versions in graph sessions. It needs only TensorFlow, so any version of it will do."""

import json
import sys

import tensorflow as tf


def answers(version, requests):
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], version).signature_def
        for name, columns in requests:
            feeds = {tensor.name: columns[key] for key, tensor in signatures[name].inputs.items()}
            outputs = session.run({key: t.name for key, t in signatures[name].outputs.items()}, feeds)
            yield {key: values.tolist() for key, values in outputs.items()}


if __name__ == "__main__":
    job = json.load(sys.stdin)
    result = {
        "tensorflow": tf.__version__,
        "missing_ops": [op for op in job["ops"] if not hasattr(tf.raw_ops, op)],
        "answers": [list(answers(version, job["requests"])) for version in job["versions"]],
    }
    json.dump(result, sys.stdout, default=bytes.decode)
