let p = q
let q = p

matmul { shape = 1x1x1 }
case loose { }

matmul bench {
  shape = 1x1x1
  n     = 2
  batch = batch * 2
  tile  = 8x8x1
  case "a/b" { }
  case twin { }
  case Twin { }
  matmul inner { }
}

matmul sizes { let m = 1; n = 1; k = 1 }
dot4 chains { where n > 1 }
