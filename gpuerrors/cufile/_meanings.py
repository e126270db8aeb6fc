from gpuerrors._core.library import Meaning
from gpuerrors._core.tree import (
    ExecutionFailedError,
    InternalError,
    InvalidArgumentError,
    InvalidStateError,
    NoDeviceError,
    NotInitializedError,
    NotSupportedError,
    OutOfMemoryError,
    VersionMismatchError,
)
from gpuerrors._model import Action

MEANINGS = {
    "CU_FILE_DRIVER_NOT_INITIALIZED": Meaning(
        NotInitializedError,
        "The nvidia-fs kernel module is not loaded, or cuFile did not open it",
        "Load nvidia_fs, or allow compatibility mode in cufile.json, which copies through the host.",
    ),
    "CU_FILE_DRIVER_INVALID_PROPS": Meaning(
        InvalidArgumentError,
        "A cuFile property is not valid",
        "cufile.log names it; it comes from cufile.json or from a cuFileDriverSet call.",
    ),
    "CU_FILE_DRIVER_UNSUPPORTED_LIMIT": Meaning(
        InvalidArgumentError,
        "A cuFile property is out of range",
        "Sizes are in KiB, and must be multiples of 4.",
    ),
    "CU_FILE_DRIVER_VERSION_MISMATCH": Meaning(
        VersionMismatchError,
        "libcufile and the nvidia-fs kernel module do not fit together",
        "Install both from one GPUDirect Storage release, and reload the module.",
    ),
    "CU_FILE_DRIVER_VERSION_READ_ERROR": Meaning(
        NotInitializedError,
        "The version of nvidia-fs could not be read",
        "See that /proc/driver/nvidia-fs is visible, in a container too.",
    ),
    "CU_FILE_DRIVER_CLOSING": Meaning(
        InvalidStateError,
        "cuFile was called while it was shutting down",
        "Finish all reads and writes, on every thread, before cuFileDriverClose.",
    ),
    "CU_FILE_PLATFORM_NOT_SUPPORTED": Meaning(
        NotSupportedError,
        "GPUDirect Storage does not work on this machine",
        "`gdscheck -p` says what is lacking. Compatibility mode, or ordinary reads, work anywhere.",
    ),
    "CU_FILE_IO_NOT_SUPPORTED": Meaning(
        NotSupportedError,
        "GPUDirect Storage does not work for this file",
        "Its file system or mount options rule it out: move the file, or allow compatibility mode.",
    ),
    "CU_FILE_DEVICE_NOT_SUPPORTED": Meaning(
        NotSupportedError,
        "GPUDirect Storage does not work with this GPU",
        "It needs a data-centre or workstation card; on others, allow compatibility mode.",
    ),
    "CU_FILE_NVFS_DRIVER_ERROR": Meaning(
        InternalError,
        "The nvidia-fs kernel module refused a request",
        "The kernel log has its reason.",
    ),
    "CU_FILE_CUDA_DRIVER_ERROR": Meaning(
        ExecutionFailedError,
        "A CUDA call inside cuFile failed",
        "The driver's own status is beside this one, in the result's cu_err.",
        vague=True,
    ),
    "CU_FILE_CUDA_POINTER_INVALID": Meaning(
        InvalidArgumentError,
        "The device pointer is not valid",
        "It was freed, or never was a device pointer.",
    ),
    "CU_FILE_CUDA_MEMORY_TYPE_INVALID": Meaning(
        InvalidArgumentError,
        "cuFile cannot use this kind of memory",
        "Use a buffer from cudaMalloc or cuMemAlloc.",
    ),
    "CU_FILE_CUDA_POINTER_RANGE_ERROR": Meaning(
        InvalidArgumentError,
        "The range reaches past the end of its allocation",
        "The offset plus the size, both in bytes, must lie within one allocation.",
    ),
    "CU_FILE_CUDA_CONTEXT_MISMATCH": Meaning(
        InvalidStateError,
        "The buffer belongs to another CUDA context",
        "Make the buffer's device current on the thread that reads or writes.",
    ),
    "CU_FILE_INVALID_MAPPING_SIZE": Meaning(
        InvalidArgumentError,
        "More would be pinned than cuFile's limit allows",
        "Register less at a time, or raise max_device_pinned_mem_size_kb in cufile.json.",
    ),
    "CU_FILE_INVALID_MAPPING_RANGE": Meaning(
        InvalidArgumentError,
        "The access reaches past the registered buffer",
        "Pass the address that was registered, with the rest as the buffer's offset.",
    ),
    "CU_FILE_INVALID_FILE_TYPE": Meaning(
        InvalidArgumentError,
        "cuFile cannot use this kind of file",
        "It takes regular files and block devices, not pipes, sockets or folders.",
    ),
    "CU_FILE_INVALID_FILE_OPEN_FLAG": Meaning(
        InvalidArgumentError,
        "The file was opened with a flag that cuFile refuses",
        "Open it without O_APPEND, O_NONBLOCK and the like.",
    ),
    "CU_FILE_DIO_NOT_SET": Meaning(
        InvalidArgumentError,
        "The file was not opened for direct I/O",
        "Open it with O_DIRECT.",
    ),
    "CU_FILE_INVALID_VALUE": Meaning(
        InvalidArgumentError,
        "cuFile rejected an argument",
        "Look for a null pointer, a size of zero or a negative offset; cufile.log names it.",
    ),
    "CU_FILE_MEMORY_ALREADY_REGISTERED": Meaning(
        InvalidStateError,
        "The buffer is registered already",
        "A caching allocator hands out the same address again: deregister a buffer before freeing it.",
    ),
    "CU_FILE_MEMORY_NOT_REGISTERED": Meaning(
        InvalidStateError,
        "The buffer is not registered",
        "Deregister it once, by the very address that was registered.",
    ),
    "CU_FILE_PERMISSION_DENIED": Meaning(
        NotInitializedError,
        "cuFile may not open the file or its own device",
        "Check the file's mode, and access to /dev/nvidia-fs*, which a container must be given.",
    ),
    "CU_FILE_DRIVER_ALREADY_OPEN": Meaning(
        InvalidStateError,
        "cuFile is open already",
        "Set its parameters before the first call, which opens it.",
    ),
    "CU_FILE_HANDLE_NOT_REGISTERED": Meaning(
        InvalidStateError,
        "The file is not registered",
        "Pass the handle from cuFileHandleRegister, not the descriptor, and keep it until the I/O is done.",
    ),
    "CU_FILE_HANDLE_ALREADY_REGISTERED": Meaning(
        InvalidStateError,
        "The file descriptor is registered already",
        "Descriptors are reused: deregister the handle before closing its file.",
    ),
    "CU_FILE_DEVICE_NOT_FOUND": Meaning(
        NoDeviceError,
        "cuFile did not find the GPU",
        "Compare CUDA_VISIBLE_DEVICES with what `gdscheck -p` lists.",
    ),
    "CU_FILE_INTERNAL_ERROR": Meaning(
        InternalError,
        "An operation inside cuFile failed",
        "cufile.log has the reason. In a container, it often cannot identify the file's device without /run/udev.",
        vague=True,
    ),
    "CU_FILE_GETNEWFD_FAILED": Meaning(
        InternalError,
        "cuFile could not open the file a second time",
        "The process may be out of descriptors: raise `ulimit -n`.",
        action=Action.fix_environment,
    ),
    "CU_FILE_NVFS_SETUP_ERROR": Meaning(
        NotInitializedError,
        "nvidia-fs could not be set up",
        "Run `gdscheck -p`, and read the kernel log.",
    ),
    "CU_FILE_IO_DISABLED": Meaning(
        NotSupportedError,
        "The configuration turns GPUDirect Storage off for this file",
        "Its mount or device is on a deny list in cufile.json.",
    ),
    "CU_FILE_BATCH_SUBMIT_FAILED": Meaning(
        ExecutionFailedError,
        "A batch of reads and writes was not submitted",
        "Check each entry's handle, buffer and range, and that there are no more than the batch was set up for.",
    ),
    "CU_FILE_GPU_MEMORY_PINNING_FAILED": Meaning(
        OutOfMemoryError,
        "cuFile could not pin the device memory",
        "Pinned buffers must fit the GPU's BAR1 window, which `nvidia-smi -q -d MEMORY` shows: register fewer, or smaller ones.",
    ),
    "CU_FILE_BATCH_FULL": Meaning(
        InvalidStateError,
        "The batch's queue is full",
        "Collect finished entries with cuFileBatchIOGetStatus, then submit again.",
        action=Action.retry,
    ),
    "CU_FILE_ASYNC_NOT_SUPPORTED": Meaning(
        NotSupportedError,
        "cuFile cannot queue this I/O on a stream",
        "Synchronise the stream, and use cuFileRead or cuFileWrite.",
    ),
    "CU_FILE_INTERNAL_BATCH_SETUP_ERROR": Meaning(
        InternalError,
        "cuFile could not set up a batch",
        "This may pass: destroy the batches that are done, and try again.",
        action=Action.retry,
    ),
    "CU_FILE_INTERNAL_BATCH_SUBMIT_ERROR": Meaning(
        InternalError,
        "cuFile failed while submitting a batch",
        "This may pass: wait for earlier entries, and submit again.",
        action=Action.retry,
    ),
    "CU_FILE_INTERNAL_BATCH_GETSTATUS_ERROR": Meaning(
        InternalError,
        "cuFile could not get a batch's state",
        "Ask again, and keep the buffers alive: the I/O may still be running.",
        action=Action.retry,
    ),
    "CU_FILE_INTERNAL_BATCH_CANCEL_ERROR": Meaning(
        InternalError,
        "cuFile could not cancel a batch",
        "Try again, or wait for it to finish before freeing its buffers.",
        action=Action.retry,
    ),
    "CU_FILE_NOMEM_ERROR": Meaning(
        OutOfMemoryError,
        "cuFile ran out of its own memory, on the host or the device",
        "Keep less I/O in flight, or register the buffers, so that it needs none of its own.",
    ),
    "CU_FILE_IO_ERROR": Meaning(
        ExecutionFailedError,
        "A read or write failed",
        "This is the storage, not the GPU: see cufile.log and the kernel log.",
    ),
    "CU_FILE_INTERNAL_BUF_REGISTER_ERROR": Meaning(
        InternalError,
        "cuFile could not register the buffer",
        "cufile.log has the reason. An unregistered buffer works too, more slowly.",
        vague=True,
    ),
    "CU_FILE_HASH_OPR_ERROR": Meaning(
        InternalError,
        "cuFile's table of buffers and files failed",
        "Look for one thread deregistering what another still uses.",
    ),
    "CU_FILE_INVALID_CONTEXT_ERROR": Meaning(
        InvalidStateError,
        "cuFile found no valid CUDA context",
        "Set the device on this thread first. A context does not survive a fork.",
    ),
    "CU_FILE_NVFS_INTERNAL_DRIVER_ERROR": Meaning(
        InternalError,
        "nvidia-fs failed inside",
        "Read the kernel log, and /proc/driver/nvidia-fs/stats for its error counts.",
    ),
    "CU_FILE_BATCH_NOCOMPAT_ERROR": Meaning(
        NotSupportedError,
        "The batch needs compatibility mode, which is off",
        "Allow it in cufile.json, or keep to files that GPUDirect Storage supports.",
    ),
}
