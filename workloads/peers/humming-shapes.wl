# Our CUDA kernels beside Humming's in more shapes than humming.wl has, with b and c in f16. Each
# should keep nine tenths of the ratio of the like shape there. Weights are cold up to 128 tokens.
wdsl 1

a        = q4_0
b        = f16
c        = f16
backend  = cuda
baseline = humming
rounds   = 1
reps     = until(time = 100ms, min = 15)

# Whole tiles of these shapes would be narrow, or would leave many multiprocessors idle.
matmul uneven {
  expect speedup >= 0.9 on "H100"

  case { shape = 18944x100x3584; cache = cold }
  case { shape = [5120x300x13824, 18944x512x3584] }
}

# No rule was fitted to these shapes.
matmul untuned {
  case { shape = [5120x24x13824, 3584x100x18944]; cache = cold; expect speedup >= 0.9 * 1.15 on "H100" }
  case { shape = 7168x300x18432; expect speedup >= 0.9 * 1.1 on "H100" }
  case { shape = 6144x3000x2560; expect speedup >= 0.9 on "H100" }
}
