"""Tensors as another framework would offer them, over memory that the test chooses."""

import ctypes
import math

HOST, CUDA, PINNED, ROCM = 1, 2, 3, 10
UINT16, FLOAT32, BFLOAT16, FLOAT8 = (1, 16), (2, 32), (4, 16), (10, 8)


class ManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
    )


NAME = b"dltensor"
new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def address_of(array):
    capsule = array.__dlpack__()
    tensor = ManagedTensor.from_address(capsule_pointer(capsule, NAME))
    return tensor.data + tensor.byte_offset


class ForeignTensor:
    """Reinterprets `owner`'s memory. DLPack is all that it speaks."""

    def __init__(self, owner, shape, dtype=FLOAT32, strides=None, offset=0, device=None):
        self.owner = owner
        self.streams = []
        self.device = device or owner.__dlpack_device__()
        strides = strides or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        numbers = ctypes.c_int64 * len(shape)
        layout = (len(shape), *dtype, 1, numbers(*shape), numbers(*strides), offset)
        self.tensor = ManagedTensor(address_of(owner), *self.device, *layout)

    def __dlpack__(self, stream=None, **_):
        self.streams.append(stream)
        return new_capsule(ctypes.addressof(self.tensor), NAME, None)

    def __dlpack_device__(self):
        return self.device
