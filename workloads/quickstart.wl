# A first look: our CPU kernels beside numpy, each result verified.
wdsl 1

matmul quickstart {
  shape    = 1024x128x1024
  a        = [f32, q8_0, q6_K]
  backend  = cpu
  baseline = numpy
  reps     = until(time = 150ms)
}
