#include "autograd/gradient_check.h"
#include "autograd/op.h"
#include "autograd/ops.h"
#include "autograd/sharded_tape.h"
#include "autograd/tape_drawing.h"
#include "base/threads.h"
#include "tests/autograd/expect.h"

namespace tailgrad {
namespace {

using testing::HasSubstr;

Tensor parameter(std::initializer_list<double> values, TensorOptions options = {}) {
  return Tensor::from(values, {std::ssize(values)}, options).as_parameter();
}

TEST(Tape, GradientsAddUpUntilTheyAreZeroed) {
  const Tensor x = parameter({1, -2});
  Tape tape;
  const Tensor loss = sum(x * x * 3);
  EXPECT_EQ(loss.item(), 15);
  tape.backward(loss);
  EXPECT_TRUE(holds(x.grad(), {6, -12}));
  tape.backward(loss);
  EXPECT_TRUE(holds(x.grad(), {12, -24}));
  x.zero_grad();
  EXPECT_TRUE(holds(x.grad(), {0, 0}));
}

TEST(Tape, BackwardLeavesItsSeedAlone) {
  const Tensor x = parameter({1, 2});
  const Tensor seed = Tensor::from({5, 7}, {2});
  Tape tape;
  const Tensor y = x * 2;
  tape.backward(reshape(y + y, {2}) + 1, seed);
  EXPECT_TRUE(holds(x.grad(), {20, 28}));
  EXPECT_TRUE(holds(seed, {5, 7}));
}

TEST(Tape, ALongChainNeedsNoStack) {
  const Tensor x = parameter({1}, kDouble);
  Tape tape;
  Tensor y = x;
  for (int i = 0; i < 200'000; ++i) y = y + x;
  tape.backward(y);
  EXPECT_EQ(x.grad().item(), 200'001);
}

TEST(Tape, AResultDiesWithItsPass) {
  const std::string stale = "a tensor was used after its tape was cleared; copy() it to keep it";
  const Tensor x = parameter({1, 2});
  Tensor survivor;
  {
    Tape tape;
    const Tensor y = x * 2;
    const Tensor kept = y.copy();
    tape.clear();
    survivor = x * 3;  // takes y's memory
    EXPECT_EQ(error_of([&] { y.to_vector(); }), stale);
    EXPECT_EQ(error_of([&] { x + y; }), stale);
    EXPECT_EQ(error_of([&] { tape.backward(y); }), stale);
    EXPECT_TRUE(holds(kept, {2, 4}));
  }
  const Tape next;
  EXPECT_EQ(error_of([&] { survivor.to_vector(); }), stale);
}

TEST(Tape, MisuseIsAnError) {
  const Tensor x = parameter({1, 2});
  Tape tape;
  const Tensor y = x * x;
  EXPECT_THAT(error_of([&] { tape.backward(y); }), HasSubstr("[2] is not a single value"));
  EXPECT_THAT(error_of([&] { tape.backward(sum(detach(y))); }), HasSubstr("did not record"));
  EXPECT_THAT(error_of([&] { y.grad(); }), HasSubstr("as_parameter()"));
  EXPECT_THAT(error_of([&] { relu(Tensor()); }), HasSubstr("before it was given a value"));
  EXPECT_THAT(error_of([&] {
                const Tape inner;
                relu(y);
              }),
              HasSubstr("belongs to another tape"));
  x.assign(Tensor::zeros({2}));
  EXPECT_THAT(error_of([&] { tape.backward(sum(y)); }), HasSubstr("changed after an op used it"));
}

TEST(Tape, NoGradAndDetachStopGradients) {
  const Tensor x = parameter({3});
  Tape tape;
  Tensor unrecorded;
  {
    const NoGrad not_recording;
    unrecorded = x * x;
  }
  EXPECT_EQ(tape.size(), 0);
  EXPECT_FALSE(unrecorded.requires_grad());
  tape.backward(x * unrecorded + x * detach(x * 2));
  EXPECT_EQ(x.grad().item(), 9 + 6);
}

TEST(Tape, IsDrawnWithItsNamesAndWhatNeedsAGradient) {
  const Tensor w = Tensor::full({2}, 3).as_parameter();
  Tape tape;
  TapeDrawing drawing(tape, {{"say \"w\"", w}});
  sum(w * Tensor::full({2}, 1));
  EXPECT_EQ(as_dot(drawing.diagram()), R"(digraph {
  label="" labelloc=t ranksep=0.2
  node [shape=box style=rounded]
  0 [label="say \"w\"\n[2]" color=orangered penwidth=2]
  1 [label="input\n[2]"]
  2 [label="multiply\n[2]" color=orangered penwidth=2]
  3 [label="sum\n[]" color=orangered penwidth=2]
  0 -> 2 [label="" color=orangered penwidth=2]
  1 -> 2 [label=""]
  2 -> 3 [label="" color=orangered penwidth=2]
}
)");
}

TEST(Ops, ErrorsNameTheOpAndBothShapes) {
  const Tensor a = Tensor::zeros({2, 3});
  const Tensor b = Tensor::zeros({4, 5});
  const auto names = [](const std::string& op, FunctionRef<void()> action) {
    EXPECT_THAT(error_of(action), testing::StartsWith(op + ": shapes [2, 3] and [4, 5] d"));
  };
  names("add", [&] { a + b; });
  names("maximum", [&] { maximum(a, b); });
  names("matmul", [&] { matmul(a, b); });
  names("linear", [&] { linear(a, b, {}); });
  names("concat", [&] { concat({a, b}, 0); });
  names("reshape", [&] { reshape(a, b.shape()); });
  names("layer_norm", [&] { layer_norm(a, b, b); });
  names("mse", [&] { mse(a, b); });
  names("pinball", [&] { pinball(a, b, a); });
  names("time2vec", [&] { time2vec(a, b, b); });
  names("lstm", [&] { lstm(a, b); });
  names("edge_attention", [&] { edge_attention(a, b, b, Adjacency({}, 2), 1); });
  names("graph_attention", [&] { graph_attention(a, b, b, Segments(std::array{2}), 1); });
}

TEST(Ops, BadArgumentsAreErrors) {
  const Tensor x = Tensor::zeros({2, 3});
  const Adjacency graph({{0}, {4}}, 5);
  EXPECT_THAT(error_of([&] { x + x.to(kDouble); }), HasSubstr("float32 on cpu and another float64"));
  EXPECT_EQ(error_of([&] { sum(x, 2); }), "sum: the shape [2, 3] has no axis 2");
  EXPECT_THAT(error_of([&] { slice(x, 1, 2, 4); }), HasSubstr("[2, 4) is outside axis 1"));
  EXPECT_THAT(error_of([&] { mean(slice(x, 0, 0, 0)); }), HasSubstr("nothing to reduce"));
  EXPECT_THAT(error_of([&] { message_passing(x, graph); }), HasSubstr("each of the 5 sources"));
  EXPECT_THAT(error_of([&] { segment_softmax(x, graph); }), HasSubstr("each of the 1 edges"));
  EXPECT_THAT(error_of([&] { edge_attention(x, x, x, graph, 2); }), HasSubstr("does not split into 2 heads"));
  EXPECT_THAT(error_of([&] { dropout(x, 1, 0); }), HasSubstr("under 1"));
  EXPECT_THAT(error_of([&] { Index(std::array{0, 7}, 2); }), HasSubstr("7"));
  EXPECT_THAT(error_of([&] { Adjacency({{0}, {9}}, 5); }), HasSubstr("9"));
}

TEST(Ops, EqualMaximaShareAGradientButEqualMessagesDoNot) {
  const Tensor x = parameter({3, 1, 3});
  Tape tape;
  tape.backward(max(x));
  EXPECT_TRUE(holds(x.grad(), {0.5, 0, 0.5}));
  x.zero_grad();
  tape.backward(message_passing(x, Adjacency({{2, 1, 0}, {0, 0, 0}}, 3, 1), Reduction::max));
  EXPECT_TRUE(holds(x.grad(), {0, 0, 1}));
}

TEST(Ops, DropoutKeepsTheMeanAndFollowsRowKeys) {
  const Tensor ones = Tensor::full({300, 130}, 1);
  const Tensor dropped = dropout(ones, 0.25, 1);
  EXPECT_NEAR(max(dropped).item(), 4.0 / 3, 1e-6);
  EXPECT_NEAR(mean(dropped).item(), 1, 0.01);
  EXPECT_NEAR(mean(dropped * dropout(ones, 0.25, 2)).item(), 1, 0.02);  // 4/3 if the masks were alike
  const Tensor row = dropout(slice(ones, 0, 0, 1), 0.25, 1, RowKeys(std::array{17U}, Device::cpu));
  EXPECT_EQ(row.to_vector(), slice(dropped, 0, 17, 18).to_vector());
}

// The op of docs/library.md, whose derivative is right if `factor` is 3.
Tensor cube(const Tensor& x, double factor) {
  const Op op("cube", x);
  op.require(x.device() == Device::cpu, "runs only on the CPU");
  const Tensor y = op.result(x.shape());
  return op.typed([&]<class T>(T) {
    const T* in = x.data<T>();
    T* out = y.mutable_data<T>();
    for (int64_t i = 0; i < x.size(); ++i) out[i] = in[i] * in[i] * in[i];
    op.backward(y, [=](Backward& pass) {
      const T* dy = pass.gradient<T>();
      const auto [dx, accumulate] = pass.into<T>(x);
      for (int64_t i = 0; i < x.size(); ++i)
        dx[i] = (accumulate ? dx[i] : 0) + factor * in[i] * in[i] * dy[i];
    });
    return y;
  });
}

TEST(GradientCheck, PassesAUsersOpAndCatchesAWrongDerivative) {
  Random random(1);
  for (const int64_t size : {3, 1000}) {
    const std::array x{Tensor::normal({size}, 1, random, kDouble).as_parameter()};
    const std::vector<double> before = x[0].to_vector<double>();
    const auto check = [&](double factor) {
      return error_of(
          [&] { check_gradients([&] { return cube(x[0], factor) + cube(sin(x[0]), factor); }, x); });
    };
    EXPECT_EQ(check(3), "no error");
    EXPECT_THAT(check(3.001), HasSubstr("the tape gives"));
    EXPECT_THAT(check(NAN), HasSubstr("the tape gives"));
    EXPECT_EQ(x[0].to_vector<double>(), before);
  }
}

TEST(ShardedTape, GivesTheWholeBatchsGradient) {
  Random random(1);
  const Tensor rows = Tensor::normal({35, 4}, 1, random, kDouble);
  const Tensor weight = Tensor::normal({4, 3}, 1, random, kDouble).as_parameter();
  const auto loss_of = [&](int64_t begin, int64_t end) {
    return sum(tanh(matmul(slice(rows, 0, begin, end), weight)));
  };
  Tape tape;
  const Tensor loss = loss_of(0, 35);
  tape.backward(loss);
  const std::vector<double> expected = weight.grad().to_vector<double>();

  ShardedTape sharded;
  for (const int threads : {1, 3, 2}) {
    for (const int shards : {7, 1, 5}) {
      set_thread_count(threads);
      weight.zero_grad();
      const int64_t each = 35 / shards;
      const Tensor total = sharded.backward(shards, [&](int i) { return loss_of(i * each, (i + 1) * each); });
      EXPECT_NEAR(total.item(), loss.item(), 1e-12);
      EXPECT_TRUE(holds(weight.grad(), expected, 1e-12));
    }
  }
  set_thread_count(0);
}

TEST(ShardedTape, RecoversFromAnErrorInAShard) {
  const Tensor x = parameter({2});
  ShardedTape sharded;
  EXPECT_THAT(
      error_of([&] { sharded.backward(4, [&](int shard) { return sum(x * x, shard == 3 ? 1 : 0); }); }),
      HasSubstr("no axis 1"));
  x.zero_grad();
  EXPECT_EQ(sharded.backward(4, [&](int) { return x * x; }).item(), 16);
  EXPECT_EQ(x.grad().item(), 16);
  sharded.evaluate(3, [&](int) { EXPECT_FALSE((x * x).requires_grad()); });
}

}  // namespace
}  // namespace tailgrad
