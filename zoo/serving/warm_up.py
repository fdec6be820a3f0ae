"""Requests that a server replays before it takes traffic: a signature's first call optimises its graph."""

from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from kbzoo.src.zoo.run import Run
from kbzoo.src.zoo.serving.servable import EXTRAS, Servable
from kbzoo.src.zoo.serving.signatures import INPUTS

FILE = Path(EXTRAS, "tf_serving_warmup_requests")


def write_requests(run: Run, version: Path) -> None:
    """One request, about a training fact if there is any, for each signature that takes traffic."""
    subject, relation, object = run.graph.facts[0].tolist() if len(run.graph) else (0, 0, 0)
    ids = run.entities["id"]
    values = {"subject": ids[subject], "relation": run.relations["id"][relation], "object": ids[object]}
    values |= {"entity": ids[subject], "name": run.entities["name"][subject]}
    with tf.io.TFRecordWriter(str(version / FILE)) as writer:
        for signature in sorted(INPUTS.keys() - {"score_entities"}):
            record = PredictionLog()
            request = record.predict_log.request
            request.model_spec.name, request.model_spec.signature_name = run.name, signature
            for name in INPUTS[signature]:
                request.inputs[name].CopyFrom(tf.make_tensor_proto([values[name]], tf.string))
            writer.write(record.SerializeToString())


def read_requests(version: Path) -> list[tuple[str, dict[str, list[bytes]]]]:
    """Each request's signature and inputs. A version need not have any."""
    if not (version / FILE).exists():
        return []
    records = tf.compat.v1.io.tf_record_iterator(str(version / FILE))
    requests = (PredictionLog.FromString(record).predict_log.request for record in records)
    return [
        (request.model_spec.signature_name, {name: list(t.string_val) for name, t in request.inputs.items()})
        for request in requests
    ]


def warmed(version: Path) -> Servable:
    servable = Servable(version)
    for signature, columns in read_requests(version):
        servable(signature, columns)
    return servable
