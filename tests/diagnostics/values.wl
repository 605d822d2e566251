matmul bench {
  shape = 256x8x256
  a       = "f16"
  b       = tf32
  batch   = [4, 0]
  rounds  = 10 / 4
  timeout = 10
  verify  = true
  warmup  = 0.5
  reps    = until(noise = 0.01)
  data    = uniform(1)
}
