# Our CUDA kernels beside ggml's CUDA backend and cuBLAS. Weights are cold up to 128 tokens.
# WDSL_GGML_LIB must hold a ggml with its CUDA backend.
wdsl 1

let memory = 3.08 TB/s  # What a chain of kernels that only read reaches on an H100.

backend  = cuda
baseline = ggml(device = cuda)
rounds   = 1
reps     = until(time = 100ms, min = 15)

matmul decode {
  cache = cold

  case { shape = 4096x1x4096; a = [q4_0, q4_K]; expect time <= 5us on "H100" }
  case {
    shape = 4096x1x14336
    a     = [q4_0, q4_K, q8_0]
    expect bandwidth >= 0.85 * memory on "H100"
    expect bandwidth >= 0.92 * memory on "H100" where a == q8_0
  }
}

# No rule was fitted to these shapes, nor to the untuned one below.
matmul decode-untuned {
  shape = [15360x1x3840, 4608x1x12288]
  a     = q4_K
  cache = cold
  expect bandwidth >= 0.9 * 0.85 * memory on "H100"
}

matmul few-tokens {
  a     = [q4_K, q8_0]
  cache = cold

  case tuned   { shape = 4096 x [2, 4, 8, 16] x 14336; expect speedup >= 1.1 on "H100" }
  case untuned { shape = 6656x6x8960; expect speedup >= 0.9 * 1.1 on "H100" }
}

matmul prefill { shape = 4096x488x4096; a = [q8_0, q6_K] }

matmul dense {
  shape = [4096x488x4096, 4096x4096x4096]

  case f16 { a = f16; c = f16; baseline = torch(device = cuda) }
  case f8 { a = f8_e4m3; c = bf16; baseline = cublas; expect speedup >= 1 on "H100" where n == 4096 }
}

# Our time includes quantizing b, and that of cuBLAS does not. Geometric mean: 0.95.
matmul fp8-block {
  a        = fp8_block
  b        = bf16
  c        = bf16
  baseline = cublas

  case { shape = [4096x32x14336, 14336x128x4096]; cache = cold }
  case { shape = [4096x488x4096, 4096x4096x4096] }
}
