# Your own Python function, timed and verified beside numpy. Run it with --allow-code.
wdsl 1

matmul split-k {
  shape    = 512x64x2048
  backend  = python(call = "split_k.py:prepare")
  baseline = numpy
}
