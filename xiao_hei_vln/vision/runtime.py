"""Runs PyTorch networks: on the CPU through a cached OpenVINO conversion, on CUDA directly."""

import hashlib
import inspect
import logging
import math
import platform
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from xiao_hei_vln import __version__
from xiao_hei_vln.config import ModelSettings
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import write_atomically
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.vision.device import find_cuda_problem
from xiao_hei_vln.vision.device_arrays import Array, move_to_device, normalize_image

log = logging.getLogger(__name__)

Job = Sequence[Array]  # one sample's inputs or outputs, without a batch axis
Runner = Callable[[Sequence[Job]], list[Job]]  # its outputs stay on the runtime's device
Batch = tuple[list[int], list[Floats]]  # job indices and their stacked inputs
Shapes = tuple[tuple[int, ...], ...]
MAX_STREAM_COUNT = 2  # two parallel jobs use a CPU better than one job on all cores
MAX_BATCH_SIZE = 32  # jobs per batch
MAX_CPU_BATCH_ELEMENT_COUNT = 1_200_000  # input elements; more would leave a stream idle
_IMAGENET_MEAN_AND_STD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)


@dataclass(frozen=True)
class Network:
    """How to load and call a PyTorch model.

    The source text of `forward` is part of the cache key of the OpenVINO conversion.
    """

    name: str
    weights_path: Path
    load_model: Callable[[Path], Any]  # slow; not called if a conversion is cached
    forward: Callable[..., tuple[Any, ...]]  # (module, *inputs), all with a batch axis
    # One shape per job input. A negative size is dynamic, and is traced at its absolute value.
    input_shapes: Sequence[Sequence[int]]
    requires_float32: bool = False  # 16-bit floats lose too much precision
    is_lightweight: bool = False  # fast enough that batching also helps on a CPU
    # Like `forward`, for inputs that are zero-padded at the end of each axis. With it, PyTorch runs
    # jobs of different shapes in one batch, and their outputs keep the padding.
    forward_padded: Callable[..., tuple[Any, ...]] | None = None
    # Turns an RGB image into the only input. With it, the network can be calibrated for int8.
    preprocess_image: Callable[[Array], Array] | None = None

    def load_module(self) -> Any:
        """Return a module in eval mode that calls `forward`. Raises UserError if loading fails."""
        import torch

        forward = self.forward

        class ForwardWrapper(torch.nn.Module):
            def __init__(self, model: Any) -> None:
                super().__init__()
                self.model = model

            def forward(self, *inputs: Any) -> tuple[Any, ...]:
                return forward(self.model, *inputs)

        try:
            return ForwardWrapper(self.load_model(self.weights_path)).eval()
        except Exception as error:  # from pickle, zip, safetensors or the model library's checks
            cause = (str(error) or repr(error)).splitlines()[0]
            raise UserError(f"cannot load {self.name} from {self.weights_path}: {cause}") from error


class Runtime:
    """Selects the inference device. Raises UserError if CUDA is requested but unavailable.

    `torch_dtype`, such as "float32", selects PyTorch at that precision on either device. The
    default is OpenVINO on the CPU, and PyTorch in float16 on CUDA.
    """

    def __init__(self, settings: ModelSettings, torch_dtype: str | None = None) -> None:
        self.cache_directory = Path(settings.cache).expanduser()
        self._thread_count, self._precision = settings.threads, settings.precision
        self.device = "cuda" if settings.device != "cpu" and not find_cuda_problem() else "cpu"
        if settings.device == "cuda" != self.device:
            raise UserError("models.device is cuda, but PyTorch finds no CUDA device")
        self._torch_dtype = torch_dtype or ("float16" if self.device == "cuda" else None)
        # Networks with the same loader and weights share one model in device memory.
        self._load_shared_model = cache(lambda load_model, path: load_model(path))

    @cached_property
    def precision(self) -> str:
        """The number type of the large networks: `models.precision`, or the device's fastest."""
        if self._torch_dtype or self._precision != "auto":
            return self._torch_dtype or self._precision
        if "BF16" in get_openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            return "bfloat16"
        return "int8" if platform.machine().lower() in ("x86_64", "amd64") else "float32"

    def move_to_device(self, array: Array) -> Array:
        """Return `array` as the runners take it: in NumPy for OpenVINO, or else as a tensor."""
        return move_to_device(array, self.device if self._torch_dtype else None)

    def limit_torch_threads(self) -> None:
        """Import PyTorch and apply `models.threads` to it, for the whole process."""
        import torch

        if self._thread_count:
            torch.set_num_threads(self._thread_count)

    def create_runner(self, network: Network) -> Runner:
        """Return a function that runs `network` on a list of jobs, converting it if needed."""
        if not self._torch_dtype:
            return self._create_openvino_runner(network)
        self.limit_torch_threads()
        load_model = partial(self._load_shared_model, network.load_model)
        return create_torch_runner(
            replace(network, load_model=load_model), self.device, self._torch_dtype
        )

    def _create_openvino_runner(self, network: Network) -> Runner:
        directory = self.cache_directory / "openvino"
        forward_source = inspect.getsource(getattr(network.forward, "func", network.forward))
        shapes = [(-2 if network.is_lightweight else 1, *shape) for shape in network.input_shapes]
        fingerprint = compute_fingerprint(
            network.weights_path, forward_source, str(shapes), version("openvino")
        )
        is_quantized = bool(network.preprocess_image) and self.precision == "int8"
        name = f"{network.name}-int8-{__version__}" if is_quantized else network.name
        path = directory / f"{name}-{fingerprint}" / "model.xml"
        if not path.exists():
            log.info("converting %s for OpenVINO; this happens once", network.name)
            self.limit_torch_threads()
            _convert_to_openvino(network, shapes, path, is_quantized=is_quantized)
        if self.precision != "bfloat16":
            network = replace(network, requires_float32=True)
        return _OpenVinoRunner(path, network, self._thread_count)


@cache
def get_openvino_core() -> Any:
    """Return the process's one OpenVINO core.

    Each core installs its own signal stack. If two are freed in the order of their creation, a
    freed stack is restored, and the next SIGINT or SIGTERM ends in a segmentation fault.
    """
    import openvino as ov

    return ov.Core()


class _OpenVinoRunner:
    def __init__(self, path: Path, network: Network, thread_count: int) -> None:
        self._path, self._is_lightweight = path, network.is_lightweight
        self._queue_by_shapes: dict[Shapes, Any] = {}
        # In bf16, fused kernels (snippets) increase the error in SAM's features fivefold.
        self._options = {"CACHE_DIR": str(path.parent), "SNIPPETS_MODE": "DISABLE"}
        self._max_stream_count = min(thread_count or MAX_STREAM_COUNT, MAX_STREAM_COUNT)
        self._options["INFERENCE_NUM_THREADS"] = str(thread_count)  # 0 means all cores
        if network.requires_float32:
            self._options["INFERENCE_PRECISION_HINT"] = "f32"

    def __call__(self, jobs: Sequence[Job]) -> list[Job]:
        jobs_by_shapes: dict[Shapes, dict[int, Job]] = defaultdict(dict)
        for index, job in enumerate(jobs):
            # A large network is a tenth faster when compiled for one shape, and sees few shapes.
            shapes = () if self._is_lightweight else tuple((1, *x.shape) for x in job)
            jobs_by_shapes[shapes][index] = job
        outputs_by_index: dict[int, Job] = {}
        for shapes, group in jobs_by_shapes.items():
            if shapes not in self._queue_by_shapes:
                self._queue_by_shapes[shapes] = self._create_queue(shapes, len(group))
            outputs = self._run_jobs(self._queue_by_shapes[shapes], list(group.values()))
            outputs_by_index.update(zip(group, outputs, strict=True))
        return [outputs_by_index[index] for index in range(len(jobs))]

    def _create_queue(self, shapes: Shapes, job_count: int) -> Any:
        """Compile the model for the input `shapes`, if any, with up to `job_count` streams."""
        import openvino as ov

        core = get_openvino_core()
        model = core.read_model(self._path)
        if shapes:
            model.reshape(dict(enumerate(map(ov.PartialShape, shapes))))
        options = self._options | {"NUM_STREAMS": str(min(job_count, self._max_stream_count))}
        return ov.AsyncInferQueue(core.compile_model(model, "CPU", options))

    def _run_jobs(self, queue: Any, jobs: Sequence[Job]) -> list[Job]:
        outputs_by_index: dict[int, Job] = {}

        def store_outputs(request: Any, batch: Batch) -> None:
            outputs = (tensor.data.copy() for tensor in request.output_tensors)
            outputs_by_index.update(zip(batch[0], zip(*outputs, strict=True), strict=True))

        queue.set_callback(store_outputs)
        max_element_count = MAX_CPU_BATCH_ELEMENT_COUNT if self._is_lightweight else 0
        for indices in _group_into_batches(jobs, max_element_count):
            columns = zip(*(jobs[index] for index in indices), strict=True)
            inputs = [np.array(column, np.float32, order="C") for column in columns]
            # The inputs are shared, not copied; passing them as user data keeps them referenced.
            queue.start_async(inputs, (indices, inputs), share_inputs=True)
        queue.wait_all()
        return [outputs_by_index[index] for index in range(len(jobs))]


def create_torch_runner(network: Network, device: str, dtype: str = "float32") -> Runner:
    """Return a function that runs `network` on a list of jobs with PyTorch on `device`.

    It computes in `dtype` unless the network requires float32, and outputs float32 tensors.
    """
    import torch

    module = replace(network, forward=network.forward_padded or network.forward).load_module()
    module.to(device)
    use_autocast = dtype != "float32" and not network.requires_float32

    def run_jobs(jobs: Sequence[Job]) -> list[Job]:
        outputs_by_index: dict[int, Job] = {}
        batches = (
            _split_indices(list(range(len(jobs))), MAX_BATCH_SIZE)
            if network.forward_padded
            else _group_into_batches(jobs, math.inf)
        )
        with torch.inference_mode(), torch.autocast(device, getattr(torch, dtype), use_autocast):
            for indices in batches:
                columns = zip(*(jobs[index] for index in indices), strict=True)
                outputs = module(*(_stack_tensors(column, device) for column in columns))
                rows = zip(*(output.float() for output in outputs), strict=True)
                outputs_by_index.update(zip(indices, rows, strict=True))
        return [outputs_by_index[index] for index in range(len(jobs))]

    return run_jobs


def _stack_tensors(arrays: Sequence[Array], device: str) -> Array:
    """Return `arrays` as one float32 tensor on `device`, zero-padded to their largest shape."""
    import torch

    tensors = [move_to_device(array, device) for array in arrays]
    shapes = {tensor.shape for tensor in tensors}
    if len(shapes) == 1:
        return torch.stack(tensors).float()
    batch = torch.zeros(len(tensors), *map(max, *shapes), device=device)
    for index, tensor in enumerate(tensors):
        batch[(index, *map(slice, tensor.shape))] = tensor
    return batch


def _group_into_batches(jobs: Sequence[Job], max_element_count: float) -> Iterator[list[int]]:
    """Yield the indices of batches of jobs with equal input shapes.

    A batch has at least one job, and otherwise at most `max_element_count` input elements.
    """
    indices_by_shapes: dict[Shapes, list[int]] = defaultdict(list)
    for index, job in enumerate(jobs):
        indices_by_shapes[tuple(x.shape for x in job)].append(index)
    for shapes, group in indices_by_shapes.items():
        batch_size = min(max(max_element_count / sum(map(math.prod, shapes)), 1), MAX_BATCH_SIZE)
        yield from _split_indices(group, int(batch_size))


def _split_indices(indices: list[int], batch_size: int) -> Iterator[list[int]]:
    return (indices[start : start + batch_size] for start in range(0, len(indices), batch_size))


def compute_fingerprint(weights_path: Path, *extra_keys: str) -> str:
    """Return a hash of `extra_keys` and the weight files' names, sizes and modification times."""
    files = (
        sorted(path for path in weights_path.iterdir() if path.is_file())
        if weights_path.is_dir()
        else [weights_path]
    )
    file_stats = [(file.name, file.stat().st_size, int(file.stat().st_mtime)) for file in files]
    return hashlib.sha256(repr((file_stats, extra_keys)).encode()).hexdigest()[:16]


def create_pretrained_loader(class_name: str) -> Callable[[Path], Any]:
    """Return a loader for the Transformers class `class_name`.

    The loader raises ValueError on missing weights, which Transformers would initialize randomly.
    """

    def load_model(directory: Path) -> Any:
        import transformers

        transformers.logging.disable_progress_bar()
        model, loading_info = getattr(transformers, class_name).from_pretrained(
            directory, local_files_only=True, output_loading_info=True
        )
        if loading_info["missing_keys"]:
            raise ValueError(f"the checkpoint lacks weights that {class_name} requires")
        return model

    return load_model


def normalize_imagenet_input(rgb: Array) -> Array:
    """Return `rgb` in CHW layout with the ImageNet normalization that DETR and SAM expect."""
    return normalize_image(rgb, _IMAGENET_MEAN_AND_STD)


def _convert_to_openvino(
    network: Network, shapes: Sequence[Sequence[int]], path: Path, *, is_quantized: bool
) -> None:
    import openvino as ov
    import torch

    from xiao_hei_vln.vision.quantization import quantize_linear_layers, read_calibration_images

    module = network.load_module()
    example_inputs = tuple(torch.rand([*map(abs, shape)]) for shape in shapes)
    dynamic_shapes = [[max(side, -1) for side in shape] for shape in shapes]
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # tracer warnings about shapes
        # `check_trace` would triple the conversion time.
        traced = torch.jit.trace(module, example_inputs, check_trace=False)
        model = ov.convert_model(traced, example_input=example_inputs, input=dynamic_shapes)
    if is_quantized and network.preprocess_image:
        samples = [network.preprocess_image(rgb)[None] for rgb in read_calibration_images()]
        quantize_linear_layers(model, samples, get_openvino_core())
    # The XML file is committed last, so an interrupted conversion is repeated.
    with (
        write_atomically(path) as xml_path,
        write_atomically(path.with_suffix(".bin")) as weights_path,
    ):
        ov.serialize(model, xml_path, weights_path)
