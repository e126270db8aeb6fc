"""Libraries, drivers, devices and licences that are missing or do not fit together."""

from gpuerrors._core.library import Meaning
from gpuerrors._core.tree import (
    LibraryLoadError,
    NoDeviceError,
    NotInitializedError,
    VersionMismatchError,
)
from gpuerrors._model import Weight
from gpuerrors._recognise.rule import CARRIES_ON, FATAL, GPU, Rule

MISSING_LIBRARY = Meaning(
    LibraryLoadError,
    "An NVIDIA library could not be loaded",
    "The number in its name is the major version that the program was built for, and no other will do. `gpuerrors doctor` shows what is installed and what the loader finds.",
)
MISSING_SYMBOL = Meaning(
    LibraryLoadError,
    "An NVIDIA library lacks a function that its caller needs",
    "An older copy was loaded in place of the right one, usually through LD_LIBRARY_PATH or PATH. `gpuerrors doctor` shows which.",
)
_NO_GPU = Meaning(
    NoDeviceError,
    "The framework found no usable GPU",
    "If nvidia-smi shows one, look at CUDA_VISIBLE_DEVICES, and at whether this is the framework's CUDA build. If not, the driver or the container's --gpus is missing.",
)
_VERSIONS = Meaning(
    VersionMismatchError,
    "A library is not the version that its caller was built for",
    "Let the framework use the wheels that it pins: clear LD_LIBRARY_PATH, and rebuild extensions with the same CUDA version. `gpuerrors doctor` shows what would be loaded.",
)
_OLD_DRIVER = Meaning(
    VersionMismatchError,
    "The driver is older than this build needs",
    "Update the driver, or install the build for the CUDA version that nvidia-smi shows.",
)

_NVIDIA_FILE = (
    r"lib(?:cu(?:da|dnn|blas|fft|solver|sparse|rand|pti|tensor|file)|nccl|nv(?:rtc|jitlink|vm|idia|toolsext|shmem|cuvid|jpeg|optix|comp)|npp|torch_cuda|c10_cuda|\w{1,40}_cuda|device)"
    r"|\b(?:cu(?:dart|dnn|blas|fft|solver|sparse|rand|pti)|nv(?:rtc|jitlink|vm|cuda|ml|infer|cuvid|encodeapi)|zlibwapi|\w{1,40}_(?:cuda|tensorrt))[\w.-]{0,40}\.dll"
    r"|(?:load|find|locate|open|dlopen) (?:the )?[\"']?(?:cudnn|cublas|cufft|cusolver|cusparse|curand|cupti|nccl|nvrtc|nvjitlink|nvvm|nvml)\b"
)
_NOT_LOADED = (
    "cannot open shared object", "could not load", "couldn't load", "cannot load", "can't load", "unable to load", "failed to load", "error loading", "error while loading",
    "failed to open", "couldn't open", "could not open", "unable to open", "dlopen", "could not locate", "could not find", "couldn't find", "cannot find", "can't find",
    "unable to find", "failure finding", "not found", "loadlibrary failed", "dll load failed", "dllnotfound", "is missing", "file too short", "invalid elf header",
    "failed to find", "be found", "be loaded", "library not loaded", "wrong elf class", "failed to map segment", "is not configured correctly",
)  # fmt: skip
_BUILD_OR_OPTIONAL = r"cmake|^\W*-- |caffe2: |libnccl-(?:net|tuner|profiler|env)|failure: \d|library .libnvinfer|libdevice directory|success|symbol|dlopen (?:check|flag)"

RULES = [
    Rule(MISSING_LIBRARY, *_NOT_LOADED, needs=_NVIDIA_FILE, unless=_BUILD_OR_OPTIONAL),
    Rule(
        MISSING_LIBRARY,
        "cannot open shared object",
        "could not load",
        needs=r"libnvinfer|libnvonnx|libnvparsers",
        unless=r"dso_loader|dlerror",  # TensorFlow looks for TensorRT at every start
    ),
    Rule(
        MISSING_LIBRARY,
        "dynamiclibnotfounderror",
        "is an nvidia driver library",
        "cuda driver library cannot be found",
        "dnn library is not found",
        "cannot dlopen some gpu libraries",
        "cuda setup failed",
        "libdevice not found",
        "failed to load builtins",
        "cuda driver not found",
        "cudnn is not loaded",
        "failed to create cudaexecutionprovider",
    ),
    Rule(
        Meaning(
            LibraryLoadError,
            "The framework cannot find ptxas, which it needs to finish its kernels",
            "Install the nvidia-cuda-nvcc wheel for your CUDA version, or put a toolkit's bin directory on PATH.",
        ),
        "no ptx compilation provider is available",
        "couldn't find a suitable version of ptxas",
        "failed to launch ptxas",
        "cannot find ptxas",
    ),
    Rule(MISSING_LIBRARY, "dll load failed", needs=r"cuda|cupy|cudnn|tensorrt"),
    Rule(
        MISSING_SYMBOL,
        "undefined symbol",
        "cannot load symbol",
        "could not load symbol",
        "failed to find dynamic symbol",
        "not defined in file",
        "symbol lookup error",
        "entry point",
        "symbol not found",
        needs=_NVIDIA_FILE
        + r"|_cuda\.[\w.-]*so\b|(?:symbol:?|point) _*(?:cu(?!rl|ps|rs|rr|st|t|be|m[su])[a-z]*|nccl|nv(?:rtc|ml|jitlink))\w",
        unless=r"named symbol|entry point(?!.*(?:not|missing))",
    ),
    Rule(
        MISSING_SYMBOL,
        '" not found',
        " is not found",
        needs=r"function \"?(?:cu|nv)\w+\"? (?:is )?not found",
    ),
    Rule(
        _VERSIONS,
        "cudnn version incompatibility",
        "loaded runtime cudnn library",
        "mismatches the version that was used to compile",
        "compiled with different cuda",
        "was built against version",
        "installation found.",
        "does not match the version torch was compiled with",
        "does not match the version used to compile",
        "found cuda version",
        "newer than toolkit",
        needs=r"outdated|incompat|compile|built against|newer than",
    ),
    Rule(
        _VERSIONS,
        "version mismatch",
        "versions mismatch",
        "mismatched version",
        "incompatible version",
        "version incompatib",
        "versions do not match",
        "version does not match",
        needs=GPU,
        unless=r"_mismatch",
    ),
    Rule(_VERSIONS, "but running against cu", "no supported gpu compute capabilities found"),
    Rule(
        _OLD_DRIVER,
        "driver on your system is too old",
        "driver is too old",
        "unsatisfied condition: cuda",
        "is older than the ptxas cuda version",
        "is older than the ptx compiler version",
        "minimum required nvidia driver",
        "requires a newer driver",
        "insufficient driver",
        "insufficient cuda driver",
        "does not support the required nvenc api",
        "was built for nvidia driver release",
        "please update your nvidia driver",
        unless=r"possibly",  # TensorFlow's guess at any failure of cuDNN to start
    ),
    Rule(
        Meaning(
            VersionMismatchError,
            "The engine was built by another TensorRT version",
            "Build it again with the TensorRT that runs it; engines are not portable between versions by default.",
        ),
        "is not compatible with this version of tensorrt",
        "version tag does not match",
    ),
    Rule(
        Meaning(
            VersionMismatchError,
            "This kernel driver does not support the GPU",
            "A new GPU needs a newer driver, and Blackwell needs the open kernel modules. An old GPU needs the legacy branch that the message names.",
        ),
        "in this system is not supported by",
        "requires use of the nvidia open kernel modules",
        needs=r"nvrm",
    ),
    Rule(
        _NO_GPU,
        "no cuda gpus are available",
        "found no nvidia driver",
        "couldn't communicate with the nvidia driver",
        "no devices were found",
        "no cuda device",
        "no cuda-enabled device",
        "no cuda capable device",
        "no visible gpu",
        "no supported devices found for platform cuda",
        "torch not compiled with cuda enabled",
        "deserialize object on a cuda device",
        "no gpus found",
        "no nvidia gpu",
        "could not select device driver",
        "kernel driver does not appear to be running",
        "no gpu devices available",
        "the nvidia driver was not detected",
        "nvidia driver is not loaded",
        "nvidia probe routine was not called",
        "could not insert 'nvidia",
        "but no adapters were found",
        "torch is not able to use gpu",
        "no supported gpu backend found",
        "no nvenc capable devices",
        unless=r"\binfo\b|falling back|using cpu",
    ),
    Rule(
        _NO_GPU,
        "invalid device id",
        "no capable devices found",
        "device error: ",
        needs=rf"(?:{GPU}|assertionerror|^).?.?invalid device id|nvenc|container-cli: device error",
    ),
    Rule(
        _NO_GPU,
        "cuda is not available",
        "cuda not available",
        "cuda unavailable",
        "no gpu found",
        "no gpu detected",
        "no gpu is available",
        "invalid cuda 'device",
        "compiled without cuda support",
        "not compiled with cuda",
        "not compiled with gpu support",
        needs=FATAL,
        unless=CARRIES_ON,
        weight=Weight.NOTICE,
    ),
    Rule(
        _NO_GPU,
        "is not in the list of known backends",
        "unknown backend",
        "unable to initialize backend",
        needs=r"backend:? '?(?:cuda|gpu)",
        unless=r"\binfo\b",
        weight=Weight.NOTICE,
    ),
    Rule(
        Meaning(
            NotInitializedError,
            "A GPU library could not start",
            "The lines before it have the reason. Most often the card is full because the framework preallocated it, or cuDNN is older than the build expects.",
        ),
        "dnn library initialization failed",
        "cudnn failed to initialize",
        "cuda driver initialization failed",
        "failed to initialize nvml",
        "can't initialize nvml",
        "without blas support",
        "failed to initialize blas support",
        "failed to create cusolverdn instance",
        "could not create cudnn handle",
        "failed to create cublas handle",
        "failed call to cuinit",
        "cuda initialization failure",
        "error at driver init",
        "dnn != nullptr",
        "container-cli: initialization error",
        "cuinit failed",
        "cannot create cublas handle",
        *(
            f"{verb} initialize {name}"
            for verb in ("failed to", "unable to", "could not", "cannot")
            for name in ("cuda", "cublas", "cudnn")
        ),
        *(f"{name} initialization failed" for name in ("cuda", "cublas", "cudnn", "nvml")),
        weight=Weight.NOTICE,
    ),
]
