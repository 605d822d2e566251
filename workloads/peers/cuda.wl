# Our CUDA kernels beside the fastest that NVIDIA's GPUs have, and beside the same kernels under OpenCL.
# Weights are cold up to 128 tokens. WDSL_GGML_LIB must hold a ggml with its CUDA backend.
wdsl 1

backend = cuda
rounds  = 1
reps    = until(time = 100ms, min = 15)

matmul opencl {
  baseline = opencl
  expect speedup >= 0.98 on "H100"

  case tokens { shape = 4096 x [1, 8, 32] x 14336; a = [q4_K, q8_0]; cache = cold }
  case prefill { shape = 4096x488x4096;  a = [q8_0, q6_K] }
  case dense   { shape = 4096x4096x4096; a = [f32, f16, i8] }
}

matmul ggml {
  baseline = ggml(device = cuda)

  case tokens { shape = 4096 x [1, 8, 32] x 14336; a = [q4_K, q8_0]; cache = cold }
  case prefill { shape = 4096x488x4096; a = [q8_0, q6_K] }
}

matmul humming {
  a        = [q4_0, q8_0]
  b        = f16
  c        = f16
  baseline = humming

  case tokens { shape = 4096 x [1, 8, 32] x 14336; cache = cold }
  case prefill { shape = 4096x488x4096 }
}

matmul torch {
  baseline = torch(device = cuda)

  case f16 { shape = [4096x488x4096, 4096x4096x4096]; a = f16;     c = f16 }
  case f8  { shape = [4096x488x4096, 4096x4096x4096]; a = f8_e4m3; c = bf16 }
}
