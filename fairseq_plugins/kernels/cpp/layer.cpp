// layer.py, forward and backward, with one call for a whole layer.
#include "attention.h"
#include "products.h"

struct Pair { float *weight, *bias; };  // of a linear map, whose bias may be null, or of a layer norm
struct Weights { Pair qkv, self_out, cross_query, cross_out, expand, contract, norms[3]; };

struct Layer {  // in the order of `_layer_fields` in layer_native.py
  long batch, time, past, source_length, width, ffn_width, heads, causal;
  long dropped, dropped_inside;  // on each sublayer's output; on attention weights and the ReLU's
  Bias self_bias, cross_bias;
  Sentences kv, source;  // `kv` has room for this call's words after the past's
  Weights w;
  float *x;
  const int16_t *bits;
  float *kept;  // of the size that `layer_room` gives
  long rows() const { return batch * time; }
  Sentences sentences(float *data, long word) const { return {data, time * word, word}; }
};

// norm(residual + dropout(input · weight + bias))
struct Sublayer {
  Pair linear, norm;
  long depth;
  Dropout dropout;
  float *input, *standardised, *inverse_spreads, *out;

  void forward(const Layer &l, const float *residual) const {
    long width = l.width;
    multiply({standardised, width}, {linear.bias, 0}, {input, depth}, {linear.weight, 1, depth}, l.rows(), width, depth);
    for (long i = 0; i < l.rows(); i++) {
      float *x = standardised + i * width;
      Vector total = {}, squares = {};
      if (dropout.dropped) dropout.apply(x, x, i * width, width);
      for (long j = 0; j < width; j += LANES) total += at(x + j) += at(residual + i * width + j);
      float mean = sum(total) / width;
      for (long j = 0; j < width; j += LANES) at(x + j) -= mean, squares += at(x + j) * at(x + j);
      float inverse = inverse_spreads[i] = 1 / sqrtf(sum(squares) / width + 1e-5f);
      for (long j = 0; j < width; j += LANES)
        at(out + i * width + j) = (at(x + j) *= inverse) * at(norm.weight + j) + at(norm.bias + j);
    }
  }

  // Turns `d` from the output's gradient into the residual's, and writes the input's.
  void backward(const Layer &l, float *d, float *d_input, Pair d_linear, Pair d_norm) const;
};

// Of output = input · weight + bias. The input's gradient is added to `start`.
static void linear_backward(long rows, Matrix input, float *weight, Matrix d, Matrix d_input, Matrix start, Pair found) {
  long inputs = input.row, outputs = d.row;
  multiply(d_input, start, d, {weight, inputs}, rows, inputs, outputs);
  multiply({found.weight, inputs}, NOTHING, d.transposed(), input, outputs, inputs, rows);
  if (!found.bias) return;
  memset(found.bias, 0, 4 * outputs);
  for (long i = 0; i < rows; i++)
    for (long j = 0; j < outputs; j += LANES) at(found.bias + j) += at(d.of(i, j));
}

void Sublayer::backward(const Layer &l, float *d, float *d_input, Pair d_linear, Pair d_norm) const {
  long width = l.width;
  Scratch d_dropped(dropout.dropped ? l.rows() * width : 0);
  memset(d_norm.weight, 0, 4 * width), memset(d_norm.bias, 0, 4 * width);
  for (long i = 0; i < l.rows(); i++) {
    float *x = standardised + i * width, *row = d + i * width;
    Vector total = {}, along = {};
    for (long j = 0; j < width; j += LANES) {
      at(d_norm.weight + j) += at(row + j) * at(x + j), at(d_norm.bias + j) += at(row + j);
      total += at(row + j) *= at(norm.weight + j), along += at(row + j) * at(x + j);
    }
    float mean = sum(total) / width, slope = sum(along) / width;
    for (long j = 0; j < width; j += LANES) at(row + j) = (at(row + j) - mean - slope * at(x + j)) * inverse_spreads[i];
    if (dropout.dropped) dropout.apply(d_dropped + i * width, row, i * width, width);
  }
  linear_backward(l.rows(), {input, depth}, linear.weight, {dropout.dropped ? d_dropped : d, width}, {d_input, depth}, NOTHING, d_linear);
}

// Shares out `kept` and `bits`, the latter in the order in which layer.py draws them.
struct Parts {
  long floats = 0, bits = 0;
  float *qkv, *cross_queries = nullptr;
  Attention self, cross = {};
  Dropout rectifier;
  Sublayer first, second = {}, last;

  Parts(const Layer &l) {
    auto take = [&](long n) { return floats += whole_vectors(n), l.kept + floats - whole_vectors(n); };
    auto draw = [&](long dropped, long n) {
      Dropout drawn = {l.bits + bits, dropped};
      return bits += dropped ? (n + 3) / 4 * 4 : 0, drawn;
    };
    auto attention = [&](long keys, long causal, Bias bias) {
      return Attention{l.batch, l.heads, l.time, keys, l.width, causal, bias, draw(l.dropped_inside, l.rows() * l.heads * keys),
                       take((l.batch * l.heads + 1) * l.time * whole_vectors(keys))};
    };
    long states = l.rows() * l.width;
    auto sublayer = [&](Pair linear, Pair norm, long depth, bool last) {
      return Sublayer{linear, norm, depth, draw(l.dropped, states), take(l.rows() * depth), take(states), take(l.rows()), take(last ? 0 : states)};
    };
    qkv = take(3 * states);
    self = attention(l.past + l.time, l.causal, l.self_bias), first = sublayer(l.w.self_out, l.w.norms[0], l.width, false);
    if (l.source.data) {
      cross_queries = take(states);
      cross = attention(l.source_length, false, l.cross_bias), second = sublayer(l.w.cross_out, l.w.norms[1], l.width, false);
    }
    rectifier = draw(l.dropped_inside, l.rows() * l.ffn_width), last = sublayer(l.w.contract, l.w.norms[2], l.ffn_width, true);
  }
};

// How many floats `kept` must hold, and how many random numbers `bits` must.
extern "C" long layer_room(const Layer &l) { return Parts(l).floats; }
extern "C" long layer_bits(const Layer &l) { return Parts(l).bits; }

struct LayerForward : Layer { float *out; };

// Self-attention, attention to the source if there is one, and the feed-forward sublayer.
extern "C" void layer_forward(const LayerForward &l) {
  Parts p(l);
  long width = l.width, rows = l.rows();
  auto project = [&](float *to, float *from, Pair linear, long outputs) {
    multiply({to, outputs}, {linear.bias, 0}, {from, width}, {linear.weight, 1, width}, rows, outputs, width);
  };
  project(p.qkv, l.x, l.w.qkv, 3 * width);
  for (long i = 0; i < rows; i++) memcpy(l.kv.of(i / l.time, l.past + i % l.time), p.qkv + (3 * i + 1) * width, 8 * width);
  p.self.forward(l.sentences(p.first.input, width), l.sentences(p.qkv, 3 * width), l.kv);
  p.first.forward(l, l.x);
  float *x = p.first.out;
  if (l.source.data) {
    project(p.cross_queries, x, l.w.cross_query, width);
    p.cross.forward(l.sentences(p.second.input, width), l.sentences(p.cross_queries, width), l.source);
    p.second.forward(l, x), x = p.second.out;
  }
  float *hidden = p.last.input;
  project(hidden, x, l.w.expand, l.ffn_width);
  for (long j = 0; j < rows * l.ffn_width; j += LANES) at(hidden + j) = at(hidden + j) < 0.f ? Vector{} : at(hidden + j);
  if (l.dropped_inside) p.rectifier.apply(hidden, hidden, 0, rows * l.ffn_width);
  p.last.out = l.out, p.last.forward(l, x);
}

struct LayerBackward : Layer {
  float *d;                  // the output's gradient on entry, and x's on return
  Sentences d_kv, d_source;  // added to
  Weights found;
};

// The same three in reverse, from what `layer_forward` left in `kept`. The weights' gradients go to `found`.
extern "C" void layer_backward(const LayerBackward &l) {
  Parts p(l);
  long width = l.width, rows = l.rows();
  Scratch d_hidden(rows * l.ffn_width), d_read(rows * width), d_qkv(rows * 3 * width);
  auto pass_back = [&](float *input, Pair linear, Matrix d_output, Pair found) {
    linear_backward(rows, {input, width}, linear.weight, d_output, {l.d, width}, {l.d, width}, found);
  };
  p.last.backward(l, l.d, d_hidden, l.found.contract, l.found.norms[2]);
  float kept = p.rectifier.scale();
  for (long j = 0; j < rows * l.ffn_width; j += LANES) at(d_hidden + j) = at(p.last.input + j) > 0.f ? at(d_hidden + j) * kept : Vector{};
  pass_back(l.source.data ? p.second.out : p.first.out, l.w.expand, {d_hidden, l.ffn_width}, l.found.expand);
  if (l.source.data) {
    p.second.backward(l, l.d, d_read, l.found.cross_out, l.found.norms[1]);
    memset(d_qkv, 0, 4 * rows * width);
    p.cross.backward(l.sentences(d_read, width), l.sentences(p.cross_queries, width), l.source, l.sentences(d_qkv, width), l.d_source);
    pass_back(p.first.out, l.w.cross_query, {d_qkv, width}, l.found.cross_query);
  }
  p.first.backward(l, l.d, d_read, l.found.self_out, l.found.norms[0]);
  for (long i = 0; i < rows; i++) memset(d_qkv + 3 * i * width, 0, 4 * width);
  p.self.backward(l.sentences(d_read, width), l.sentences(p.qkv, 3 * width), l.kv, l.sentences(d_qkv, 3 * width), l.d_kv);
  for (long i = 0; i < rows; i++) memcpy(d_qkv + (3 * i + 1) * width, l.d_kv.of(i / l.time, l.past + i % l.time), 8 * width);
  pass_back(l.x, l.w.qkv, {d_qkv, 3 * width}, l.found.qkv);
}
