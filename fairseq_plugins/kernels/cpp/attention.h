// attention.py for short sentences, forward and backward.
#pragma once
#include "vectors.h"

struct Dropout {
  const int16_t *bits;
  long dropped;  // of 65,536
  float scale() const { return 65536.f / (65536 - dropped); }
  void apply(float *to, const float *from, long first, long n) const {
    float kept = scale();
    int16_t lowest = dropped - 32768;
    for (long j = 0; j < n; j++) to[j] = from[j] * (bits[first + j] >= lowest ? kept : 0.f);
  }
};

struct Sentences {  // (batch, time, width)
  float *data;
  long sentence, word;
  float *of(long b, long t) const { return data + b * sentence + t * word; }
  Sentences shifted(long by) const { return {data + by, sentence, word}; }
};

struct Bias {  // (batch, heads, queries, keys), or null
  const float *data;
  long sentence, head, query, key;
};

struct Attention {
  long batch, heads, queries, keys, width, causal;
  Bias bias;
  Dropout dropout;
  float *weights;  // (batch · heads + 1, queries, room); the last head is scratch
  long room() const { return whole_vectors(keys); }
  long seen(long query) const { return causal ? query + 1 : keys; }

  // The weights of the batch's nth head, as they meet the values.
  const float *applied(long n) const {
    float *own = weights + n * queries * room(), *dropped = weights + batch * heads * queries * room();
    for (long i = 0; dropout.dropped && i < queries; i++)
      dropout.apply(dropped + i * room(), own + i * room(), (n * queries + i) * keys, seen(i));
    return dropout.dropped ? dropped : own;
  }

  // Each word of `kv` holds its key and then its value.
  void forward(Sentences out, Sentences q, Sentences kv) const {
    long d = width / heads;
    float scale = 1 / sqrtf(d);
    for (long n = 0; n < batch * heads; n++) {
      long b = n / heads, head = n % heads, unit = head * d;
      float *scores = weights + n * queries * room();
      if (queries == 1 && b + 1 < batch)  // decoding waits on memory, so ask for the next sentence's words now
        for (long j = head; j < keys; j += heads)
          for (long u = 0; u < 2 * width; u += 16) __builtin_prefetch(kv.of(b + 1, j) + u, 0, 2);
      for (long i = 0; i < queries; i++) {
        float *row = scores + i * room();
        dots(row, q.of(b, i) + unit, kv.of(b, 0) + unit, kv.word, seen(i), d, scale);
        for (long j = 0; bias.data && j < seen(i); j++)
          row[j] += bias.data[b * bias.sentence + head * bias.head + i * bias.query + j * bias.key];
      }
      for (long i = 0; i < queries; i++) softmax(scores + i * room(), seen(i));
      const float *used = applied(n);
      for (long i = 0; i < queries; i++) {
        memset(out.of(b, i) + unit, 0, 4 * d);
        add_rows(out.of(b, i) + unit, kv.of(b, 0) + width + unit, kv.word, used + i * room(), 1, seen(i), d);
      }
    }
  }

  // Adds to d_q and d_kv.
  void backward(Sentences d_out, Sentences q, Sentences kv, Sentences d_q, Sentences d_kv) const {
    long d = width / heads;
    Scratch d_scores(queries * room());
    for (long n = 0; n < batch * heads; n++) {
      long b = n / heads, unit = n % heads * d;
      const float *used = applied(n);
      for (long i = 0; i < queries; i++)
        dots(d_scores + i * room(), d_out.of(b, i) + unit, kv.of(b, 0) + width + unit, kv.word, seen(i), d, 1 / sqrtf(d));
      for (long i = 0; i < queries; i++) {
        float *row = d_scores + i * room();
        if (dropout.dropped) dropout.apply(row, row, (n * queries + i) * keys, seen(i));
        softmax_backward(row, weights + (n * queries + i) * room(), seen(i));
      }
      for (long i = 0; i < queries; i++)
        add_rows(d_q.of(b, i) + unit, kv.of(b, 0) + unit, kv.word, d_scores + i * room(), 1, seen(i), d);
      for (long j = 0; j < keys; j++) {
        long i = causal ? j : 0, first = i * room() + j;  // the first query that sees this key
        add_rows(d_kv.of(b, j) + unit, q.of(b, i) + unit, q.word, d_scores + first, room(), queries - i, d);
        add_rows(d_kv.of(b, j) + width + unit, d_out.of(b, i) + unit, d_out.word, used + first, room(), queries - i, d);
      }
    }
  }
};
