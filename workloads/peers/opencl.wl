# Our OpenCL kernels beside CLBlast and cuBLAS, and beside the same source built as CUDA.
wdsl 1

backend = opencl
rounds  = 1
reps    = until(time = 100ms, min = 15)

matmul cuda {
  backend  = cuda
  baseline = opencl
  expect speedup >= 0.98 on "H100"

  case tokens { shape = 4096 x [1, 32] x 14336; a = q4_K; cache = cold }
  case prefill { shape = 4096x488x4096;  a = q8_0 }
  case dense   { shape = 4096x4096x4096; a = [f32, f16, i8] }
}

matmul dense {
  shape = 4096x4096x4096
  inner = 4

  case clblast {
    a        = [f32, f64]
    baseline = clblast
    expect speedup >= 1.4 on "H100" where a == f32
    expect speedup >= 2 on "H100" where a == f64
  }
  case cublas {
    a        = [f32, f16, i8]
    baseline = cublas
    expect speedup >= 0.85 on "H100" where a == f32
    expect speedup >= 0.75 on "H100" where a != f32
  }

  # No multiple of a tile. These limits are nine tenths of those above.
  case ragged {
    shape    = [4104x4088x4112, 5000x3000x4104]
    a        = [f32, f16, i8]
    baseline = cublas
    expect speedup >= 0.9 * 0.85 on "H100" where a == f32
    expect speedup >= 0.9 * 0.75 on "H100" where a != f32
  }
}
