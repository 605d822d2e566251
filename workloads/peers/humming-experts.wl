# Routed experts on our CUDA kernels beside Humming's, cold. Our time includes sorting the tokens by expert,
# and Humming's does not. Geometric mean of the whole file: 1.1.
wdsl 1

backend  = cuda
baseline = humming
cache    = cold
rounds   = 1
reps     = until(time = 100ms, min = 15)

matmul experts {
  expect speedup >= 0.95 on "H100"

  case qwen3 {
    m = 768; k = 2048; experts = 128; used = 8

    case { a = int4_g32; b = f16;  c = f16;  n = 1 }
    case { a = mxfp4;    b = bf16; c = bf16; n = 1 }
    case { a = int4_g32; b = f16;  c = f16;  n = [32, 512]; routing = [random, skewed(2)] }
    case { a = mxfp4;    b = bf16; c = bf16; n = [32, 512]; routing = [random, skewed(2)] }
  }
  case gpt-oss {
    m = 2880; k = 2880; experts = 32; used = 4

    case { a = int4_g32; b = f16;  c = f16;  n = 1 }
    case { a = mxfp4;    b = bf16; c = bf16; n = 1 }
    case { a = int4_g32; b = f16;  c = f16;  n = [32, 512]; routing = [random, skewed(2)] }
    case { a = mxfp4;    b = bf16; c = bf16; n = [32, 512]; routing = [random, skewed(2)] }
  }
}
