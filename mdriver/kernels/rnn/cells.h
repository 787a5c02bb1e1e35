// One step of one hidden unit, and its gradient. Each gate has a = Wx u + bx and b = Wh h + bh.
#pragma once

#include "activation.h"
#include "sums.h"

enum class Mode { relu, tanh, lstm, gru };
constexpr Mode CELL = Mode::MODE;
constexpr u32 GATES = CELL == Mode::lstm ? 4 : CELL == Mode::gru ? 3 : 1;

struct State {
    float h, c;
};

using Gates = Sums<GATES>;
// What the gradient needs of a step, besides an LSTM's old c and a GRU's old h.
constexpr u32 SAVED = GATES == 1 ? 1 : 4;
using Saved = Sums<SAVED>;

template <Mode> struct Formulas;

template <> struct Formulas<Mode::relu> {
    static DEVICE State forward(Sums<1> a, Sums<1> b, State, Sums<1>& saved) {
        const float h = math::at_least(0, a.of[0] + b.of[0]);
        saved = {h};
        return {h};
    }

    // `d` is the gradient of the new state. Returns that of the old one, but for the part that passes through Wh.
    static DEVICE State backward(Sums<1> saved, float, State d, Sums<1>& da, Sums<1>& db) {
        da = db = {saved.of[0] > 0 ? d.h : 0};
        return {};
    }
};

template <> struct Formulas<Mode::tanh> {
    static DEVICE State forward(Sums<1> a, Sums<1> b, State, Sums<1>& saved) {
        const float h = math::tanh(a.of[0] + b.of[0]);
        saved = {h};
        return {h};
    }

    static DEVICE State backward(Sums<1> saved, float, State d, Sums<1>& da, Sums<1>& db) {
        const float h = saved.of[0];
        da = db = {d.h * (1 - h * h)};
        return {};
    }
};

template <> struct Formulas<Mode::lstm> {
    static DEVICE State forward(Sums<4> a, Sums<4> b, State old, Sums<4>& saved) {
        a += b;
        const float i = math::logistic(a.of[0]), f = math::logistic(a.of[1]), o = math::logistic(a.of[2]);
        const float g = math::tanh(a.of[3]), c = f * old.c + i * g;
        saved = {i, f, o, g};
        return {o * math::tanh(c), c};
    }

    static DEVICE State backward(Sums<4> saved, float old_c, State d, Sums<4>& da, Sums<4>& db) {
        const auto [i, f, o, g] = saved.of;
        const float squashed = math::tanh(f * old_c + i * g), dc = d.c + d.h * o * (1 - squashed * squashed);
        da = db = {dc * g * i * (1 - i), dc * old_c * f * (1 - f), d.h * squashed * o * (1 - o), dc * i * (1 - g * g)};
        return {0, dc * f};
    }
};

template <> struct Formulas<Mode::gru> {
    static DEVICE State forward(Sums<3> a, Sums<3> b, State old, Sums<4>& saved) {
        const float z = math::logistic(a.of[0] + b.of[0]), r = math::logistic(a.of[1] + b.of[1]);
        const float n = math::tanh(a.of[2] + r * b.of[2]);
        saved = {z, r, n, b.of[2]};
        return {(1 - z) * n + z * old.h};
    }

    static DEVICE State backward(Sums<4> saved, float old_h, State d, Sums<3>& da, Sums<3>& db) {
        const auto [z, r, n, b_n] = saved.of;
        const float da_n = d.h * (1 - z) * (1 - n * n);
        da = {d.h * (old_h - n) * z * (1 - z), da_n * b_n * r * (1 - r), da_n};
        db = {da.of[0], da.of[1], da_n * r};
        return {d.h * z};
    }
};
