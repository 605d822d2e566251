// Keeps one work-item busy for a time in proportion to `turns`: each depends on the last, and has no closed
// form.
kernel void spin(global uint *sink, uint turns) {
    uint value = turns;
    for (uint turn = 0; turn < turns; turn++) value = value * value + turn;
    *sink = value;
}
