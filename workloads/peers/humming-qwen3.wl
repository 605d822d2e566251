# The routed experts of Qwen3-30B-A3B on our CUDA kernels beside Humming's, cold. Our time includes sorting
# the tokens by expert, and Humming's does not. Geometric mean, together with humming-gpt-oss.wl: 1.1.
wdsl 1

m       = 768
k       = 2048
experts = 128
used    = 8

backend  = cuda
baseline = humming
cache    = cold
rounds   = 1
reps     = until(time = 100ms, min = 15)
expect speedup >= 0.95 on "H100"

matmul int4 {
  a = int4_g32; b = f16; c = f16

  case { n = 1 }
  case { n = [32, 512]; routing = [random, skewed(2)] }
}

matmul mxfp4 {
  a = mxfp4; b = bf16; c = bf16

  case { n = 1 }
  case { n = [32, 512]; routing = [random, skewed(2)] }
}
