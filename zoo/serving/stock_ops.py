"""The ops that an export may use. `make test-serving` checks each against TF Serving's TensorFlow."""

from pathlib import Path

from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

_GROUPS = (
    # Variables and checkpoints
    "AssignVariableOp Const DisableCopyOnRead MergeV2Checkpoints Placeholder ReadVariableOp ResourceGather "
    "RestoreV2 SaveV2 ShardedFilename VarHandleOp",
    # Control flow
    "Identity If NoOp PartitionedCall StatefulPartitionedCall StatelessIf StatelessWhile While "
    "TensorListConcatV2 TensorListReserve TensorListSetItem",
    # Shapes
    "BroadcastTo Cast ConcatV2 EnsureShape ExpandDims Fill OnesLike Pack Pad PadV2 Range Reshape Shape Size "
    "Roll Slice Split SplitV Squeeze StridedSlice Tile Transpose Unpack ZerosLike",
    # Look-ups
    "Bincount DenseBincount GatherNd GatherV2 LowerBound RaggedRange RaggedTensorToTensor ScatterNd Select "
    "SelectV2 TensorScatterAdd TensorScatterMax TensorScatterUpdate TopKV2 Unique Where",
    # Arithmetic
    "Abs Add AddN AddV2 BatchMatMulV2 BiasAdd BitwiseAnd Conv2D Cos DivNoNan Einsum Exp FloorDiv FloorMod Log "
    "Log1p LogSoftmax MatMul Maximum Minimum Mul Neg Pow RealDiv Reciprocal Relu RightShift Rsqrt Sigmoid "
    "Sign Sin Softmax Softplus Sqrt Square Sub Tanh",
    # Reductions and comparisons
    "All Any Cumsum Max Mean Min Prod Sum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentSum "
    "Equal Greater GreaterEqual IsFinite IsNan Less LessEqual LogicalAnd LogicalNot LogicalOr NotEqual",
    # Strings
    "StaticRegexFullMatch StaticRegexReplace StringJoin StringSplitV2 StringToHashBucketFast "
    "ReduceJoin Substr UnicodeDecode UnicodeEncode",
)
STOCK_OPS = frozenset(" ".join(_GROUPS).split())


def unlisted_ops(version: Path) -> list[str]:
    """The ops of a version that are not stock, with "XLA" if any part of it must be compiled."""
    graph = SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    compiled = any("_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b for node in nodes)
    return sorted({node.op for node in nodes} - STOCK_OPS) + ["XLA"] * compiled
