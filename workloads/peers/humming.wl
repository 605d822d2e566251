# Our CUDA kernels beside Humming's, with b and c in f16. Weights are cold up to 128 tokens.
wdsl 1

a        = [q4_0, q8_0, int4_g128z]
b        = f16
c        = f16
backend  = cuda
baseline = humming
rounds   = 1
reps     = until(time = 100ms, min = 15)

# Geometric mean: 1.15.
matmul tokens {
  shape = [4096x8x14336, 4096x32x14336, 14336x128x4096]
  cache = cold
  expect speedup >= 1 on "H100"
}

matmul prefill {
  case { shape = 4096x488x4096;  expect speedup >= 1.1 on "H100" }
  case { shape = 4096x4096x4096; expect speedup >= 1 on "H100" }
}
