# The linear layers of Llama 3.1 8B, weighted by their calls in one forward pass.
wdsl 1

let hidden = 4096
let ffn    = 14336
let kv     = 8 * 128  # key-value heads, each of 128 values
let vocab  = 128256
let layers = 32

matmul llama-3.1-8b {
  a = [q4_K, q8_0]
  n = [1, 8, 32, 128, 512]

  case attn_q_o    { m = hidden; k = hidden; calls = 2 * layers }
  case attn_k_v    { m = kv;     k = hidden; calls = 2 * layers }
  case ffn_gate_up { m = ffn;    k = hidden; calls = 2 * layers }
  case ffn_down    { m = hidden; k = ffn;    calls = layers }

  # With logits for every token, as when scoring text. To generate, only the last token needs them.
  case output { m = vocab; k = hidden }
}
