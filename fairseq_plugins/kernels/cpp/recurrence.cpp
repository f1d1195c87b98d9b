// recurrence.py, forward and backward, with one call for a whole sequence. The shapes are as there.
#include "products.h"

struct Scan {  // the fields of `Scan` in recurrence_native.py
  long T, B, S, H, G;
  long from_zeros;  // then the first step has nothing to multiply, and nothing to pass back
  const float *table;
  long *words;
  float *recurrent, *candidate_bias, *real, *values, *keys, *score_bias, *context, *query, *vector;
  // Written forward. `memory` holds an LSTM's cells, and what a GRU's reset gates scale.
  float *hidden, *memory;  // (T + 1, B, H)
  float *gates, *weights, *contexts, *queries;
};

// Writes step t's attention weights and contexts, for every sentence.
static void attend(const Scan &s, long t, const Packed &query) {
  long H = s.H, S = s.S, room = whole_vectors(S), first = t * s.B;
  if (s.query) query.add_product(s.queries + first * H, s.hidden + first * H, s.B);
  for (long b = 0; b < s.B; b++) {
    long row = first + b;
    float *weights = s.weights + row * room;
    for (long word = 0; word < S; word++) {
      const float *key = s.keys + (b * S + word) * H;
      Vector score = {};
      for (long j = 0; j < H; j += LANES)
        score += s.query ? at(s.vector + j) * tanh(at(key + j) + at(s.queries + row * H + j))
                         : at(key + j) * at(s.hidden + row * H + j);
      weights[word] = sum(score) + s.score_bias[b * S + word];
    }
    softmax(weights, S);
    add_rows(s.contexts + row * H, s.values + b * S * H, H, weights, 1, S, H);
  }
}

// Writes the gates and the next state of one sentence at one step: `row` is t * B + b.
// `recurred` is the previous hidden state's share of the gates.
static void step(const Scan &s, long row, const float *recurred) {
  long H = s.H, next = s.B * H;
  float real = s.real ? s.real[row] : 1;
  for (long j = 0; j < H; j += LANES) {
    float *gate = s.gates + row * s.G * H + j, *hidden = s.hidden + row * H + j, *memory = s.memory + row * H + j;
    auto summed = [&](long n) { return at(gate + n * H) + at(recurred + n * H + j); };
    Vector first = at(gate) = sigmoid(summed(0)), second = at(gate + H) = sigmoid(summed(1));
    if (s.G == 4) {  // input, forget, candidate, output
      Vector candidate = at(gate + 2 * H) = tanh(summed(2)), output = at(gate + 3 * H) = sigmoid(summed(3));
      at(memory + next) = real * (second * at(memory) + first * candidate);
      at(hidden + next) = output * tanh(at(memory + next));
    } else {  // reset, update, candidate
      Vector recalled = at(memory + next) = at(recurred + 2 * H + j) + at(s.candidate_bias + j);
      Vector candidate = at(gate + 2 * H) = tanh(at(gate + 2 * H) + first * recalled);
      at(hidden + next) = real * (candidate + second * (at(hidden) - candidate));
    }
  }
}

struct Forward : Scan {  // the fields of `GreedyChoice` in recurrence_native.py
  // With an `output` layer, each step after `given` is fed the likeliest word but `banned`.
  const float *output, *output_bias;
  long vocabulary, given, banned;
};

static long likeliest(const Forward &s, const float *hidden) {
  long best = !s.banned;
  float most = -INFINITY;
  for (long word = 0; word < s.vocabulary; word++) {
    float logit = dot(s.output + word * s.H, hidden, s.H) + s.output_bias[word];
    if (logit > most && word != s.banned) most = logit, best = word;
  }
  return best;
}

extern "C" void scan_forward(const Forward &s) {
  long H = s.H, B = s.B, gates = s.G * H;
  Packed recurrent({s.recurrent, 1, H}, gates, H), context({s.context, 1, H}, gates, H), query({s.query, 1, H}, H, H);
  Scratch recurred(B * gates);
  for (long t = 0, first = 0; t < s.T; t++, first += B) {
    for (long row = first; row < first + B; row++) {
      if (s.output && t >= s.given) s.words[row] = likeliest(s, s.hidden + row * H);
      memcpy(s.gates + row * gates, s.table + s.words[row] * gates, 4 * gates);
    }
    if (s.values) attend(s, t, query), context.add_product(s.gates + first * gates, s.contexts + first * H, B);
    memset(recurred, 0, 4 * B * gates);
    if (t || !s.from_zeros) recurrent.add_product(recurred, s.hidden + first * H, B);
    for (long b = 0; b < B; b++) step(s, first + b, recurred + b * gates);
  }
}

struct Backward : Scan {  // the fields of `Gradients` in recurrence_native.py
  const float *d_states;
  float *d_hidden, *d_memory;  // (B, H): of the last step on entry, and of the start on return
  float *d_gates, *d_recurred;  // for an LSTM, one and the same
  float *d_table, *d_scores, *d_contexts, *d_queries, *d_keys, *d_vector;
};

// Writes the gradients of one row's gates, and carries sentence b's `d_hidden` and `d_memory` a step back.
static void step_backward(const Backward &s, long row, long b) {
  long H = s.H, next = s.B * H;
  float real = s.real ? s.real[row] : 1;
  for (long j = 0; j < H; j += LANES) {
    long unit = row * H + j, offset = row * s.G * H + j;
    float *gate = s.gates + offset, *d_gate = s.d_gates + offset, *d_recurred = s.d_recurred + offset;
    Vector &d_hidden = at(s.d_hidden + b * H + j), &d_memory = at(s.d_memory + b * H + j);
    Vector d = real * (d_hidden + at(s.d_states + unit));
    Vector first = at(gate), second = at(gate + H), candidate = at(gate + 2 * H), d_first, d_second;
    if (s.G == 4) {
      Vector output = at(gate + 3 * H), squashed = tanh(at(s.memory + unit + next));
      Vector d_cell = real * d_memory + d * output * (1.f - squashed * squashed);
      at(d_gate + 3 * H) = d * squashed * output * (1.f - output);
      at(d_gate + 2 * H) = d_cell * first * (1.f - candidate * candidate);
      d_first = d_cell * candidate, d_second = d_cell * at(s.memory + unit);
      d_memory = d_cell * second, d_hidden = Vector{};
    } else {
      Vector d_candidate = at(d_gate + 2 * H) = d * (1.f - second) * (1.f - candidate * candidate);
      at(d_recurred + 2 * H) = d_candidate * first;
      d_first = d_candidate * at(s.memory + unit + next), d_second = d * (at(s.hidden + unit) - candidate);
      d_hidden = d * second;
    }
    at(d_recurred) = at(d_gate) = d_first * first * (1.f - first);
    at(d_recurred + H) = at(d_gate + H) = d_second * second * (1.f - second);
    for (long n = 0; n < s.G * H; n += H) at(s.d_table + s.words[row] * s.G * H + n + j) += at(d_gate + n);
  }
}

// Passes the gradient of one row's context back to its scores, the keys, and its query or state.
static void attend_backward(const Backward &s, long row, long b) {
  long H = s.H, S = s.S, room = whole_vectors(S);
  float *d_scores = s.d_scores + row * room;
  for (long word = 0; word < S; word++) d_scores[word] = dot(s.d_contexts + row * H, s.values + (b * S + word) * H, H);
  softmax_backward(d_scores, s.weights + row * room, S);
  if (!s.query) add_rows(s.d_hidden + b * H, s.keys + b * S * H, H, d_scores, 1, S, H);
  for (long word = 0; word < S; word++)
    for (long j = 0; j < H; j += LANES) {
      long key = (b * S + word) * H + j;
      if (!s.query) {
        at(s.d_keys + key) += d_scores[word] * at(s.hidden + row * H + j);
        continue;
      }
      Vector energy = tanh(at(s.keys + key) + at(s.queries + row * H + j));
      Vector d = d_scores[word] * at(s.vector + j) * (1.f - energy * energy);
      at(s.d_keys + key) += d, at(s.d_queries + row * H + j) += d, at(s.d_vector + j) += d_scores[word] * energy;
    }
}

extern "C" void scan_backward(const Backward &s) {
  long H = s.H, B = s.B, gates = s.G * H;
  Packed recurrent({s.recurrent, H}, H, gates), context({s.context, H}, H, gates), query({s.query, H}, H, H);
  for (long first = (s.T - 1) * B; first >= 0; first -= B) {
    for (long b = 0; b < B; b++) step_backward(s, first + b, b);
    if (first || !s.from_zeros) recurrent.add_product(s.d_hidden, s.d_recurred + first * gates, B);
    if (!s.values) continue;
    context.add_product(s.d_contexts + first * H, s.d_gates + first * gates, B);
    for (long b = 0; b < B; b++) attend_backward(s, first + b, b);
    if (s.query) query.add_product(s.d_hidden, s.d_queries + first * H, B);
  }
}
