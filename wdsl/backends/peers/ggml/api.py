"""Binds the part of ggml's C API that a matmul needs. All structs but two stay opaque, since they change."""

from ctypes import CFUNCTYPE, Structure, c_bool, c_char_p, c_int, c_int64, c_size_t
from ctypes import c_void_p as pointer

from wdsl.hardware.shared_library import Signatures

PRECISION_F32 = 10
"""Early versions have 1, but a product only ever asks whether its precision is the default, 0."""
BUFFER_USAGE_WEIGHTS = 1
DEVICE_GPU, DEVICE_INTEGRATED_GPU = 1, 2


class InitParams(Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", pointer), ("no_alloc", c_bool))


class Feature(Structure):
    _fields_ = (("name", c_char_p), ("value", c_char_p))


LogCallback = CFUNCTYPE(None, c_int, c_char_p, pointer)

BASE: Signatures = {
    "ggml_version": (c_char_p,),
    "ggml_commit": (c_char_p,),
    "ggml_log_set": (None, LogCallback, pointer),
    "ggml_init": (pointer, InitParams),
    "ggml_free": (None, pointer),
    "ggml_tensor_overhead": (c_size_t,),
    "ggml_new_tensor_3d": (pointer, pointer, c_int, c_int64, c_int64, c_int64),
    "ggml_view_3d": (pointer, pointer, pointer, c_int64, c_int64, c_int64, c_size_t, c_size_t, c_size_t),
    "ggml_get_data": (pointer, pointer),
    "ggml_mul_mat": (pointer, pointer, pointer, pointer),
    "ggml_mul_mat_id": (pointer, pointer, pointer, pointer, pointer),
    "ggml_add": (pointer, pointer, pointer, pointer),
    "ggml_add_id": (pointer, pointer, pointer, pointer, pointer),
    "ggml_relu": (pointer, pointer, pointer),
    "ggml_gelu": (pointer, pointer, pointer),
    "ggml_silu": (pointer, pointer, pointer),
    "ggml_mul_mat_set_prec": (None, pointer, c_int),  # Gone in 1.0, which has the next.
    "ggml_prec_set_acc": (c_bool, pointer, c_int),
    "ggml_graph_overhead_custom": (c_size_t, c_size_t, c_bool),
    "ggml_new_graph_custom": (pointer, pointer, c_size_t, c_bool),
    "ggml_build_forward_expand": (None, pointer, pointer),
    "ggml_graph_add_node": (None, pointer, pointer),
    "ggml_graph_clear": (None, pointer),
    "ggml_threadpool_params_init": (None, pointer, c_int),
    "ggml_backend_reg_dev_count": (c_size_t, pointer),
    "ggml_backend_reg_dev_get": (pointer, pointer, c_size_t),
    "ggml_backend_reg_get_proc_address": (pointer, pointer, c_char_p),
    "ggml_backend_dev_description": (c_char_p, pointer),
    "ggml_backend_dev_type": (c_int, pointer),
    "ggml_backend_dev_buffer_type": (pointer, pointer),
    "ggml_backend_dev_init": (pointer, pointer, c_char_p),
    "ggml_backend_free": (None, pointer),
    "ggml_backend_get_default_buffer_type": (pointer, pointer),
    "ggml_backend_buft_name": (c_char_p, pointer),
    "ggml_backend_buft_is_host": (c_bool, pointer),
    "ggml_backend_buft_get_alignment": (c_size_t, pointer),
    "ggml_backend_buft_get_max_size": (c_size_t, pointer),
    "ggml_backend_buft_get_alloc_size": (c_size_t, pointer, pointer),
    "ggml_backend_buft_alloc_buffer": (pointer, pointer, c_size_t),
    "ggml_backend_buffer_get_base": (pointer, pointer),
    "ggml_backend_buffer_set_usage": (None, pointer, c_int),
    "ggml_backend_buffer_init_tensor": (None, pointer, pointer),
    "ggml_backend_buffer_free": (None, pointer),
    "ggml_backend_tensor_alloc": (None, pointer, pointer, pointer),
    "ggml_backend_view_init": (None, pointer),
    "ggml_backend_tensor_copy": (None, pointer, pointer),
    "ggml_backend_tensor_set": (None, pointer, pointer, c_size_t, c_size_t),
    "ggml_backend_tensor_get": (None, pointer, pointer, c_size_t, c_size_t),
    "ggml_backend_supports_op": (c_bool, pointer, pointer),
    "ggml_backend_graph_compute": (c_int, pointer, pointer),
}

MODULE: Signatures = {"ggml_backend_score": (c_int,)}
"""This function is in a backend's own library."""
