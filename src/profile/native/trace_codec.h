// A thread's trace is a byte stream that encodes only how each operation differs from its prediction. A predicted
// operation takes two numbers: the gap since the previous operation and its duration. Numbers are LEB128.
//
//   gap * 2 + (1 if a byte of delta flags follows), [delta flags], duration,
//   [predictor index, [file and key, if the predictor is new]], [size], [seek distance]
#pragma once

#include "profile/native/layout.h"

constexpr int TRACE_TICK_NS = 100;
constexpr int MAX_TRACE_OPERATION_SIZE = 72;

enum trace_delta_flag : uint8_t {
    DELTA_OVERLAP = 1, // the gap is negative
    DELTA_PREDICTOR = 2,
    DELTA_SIZE = 4,
    DELTA_SEEK = 8,
    DELTA_SEEK_IN_SIZES = 16,
};

// The prediction state for one file and call key, maintained identically by the encoder and the decoder.
struct trace_predictor {
    uint32_t file;
    uint32_t successor; // the index of the predictor that last followed this one
    union call_key key;
    uint64_t size, end, seek_distance; // the predicted offset is end + seek_distance
};

static inline uint64_t trace_encode_zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline uint64_t trace_decode_zigzag(uint64_t bits)
{
    return bits >> 1 ^ -(bits & 1);
}
