"""Dataset to run to SavedModel."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
# Measured on a training step: oneDNN multiplies bfloat16 a third faster than XLA's default CPU library,
# whose fused reductions can be ten times slower than plain loops. An unknown flag aborts the process,
# which is why pyproject.toml holds TensorFlow to one minor version.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_cpu_use_onednn=true --xla_cpu_experimental_onednn_custom_call=true "
    "--xla_cpu_experimental_ynn_fusion_type=individual_dot --xla_cpu_prefer_vector_width=512",
)
