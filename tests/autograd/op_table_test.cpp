#include "tests/autograd/op_table.h"

#include <set>

#include "autograd/gradient_check.h"
#include "tests/autograd/expect.h"
#include "tests/kernels/cpu/on_each_target.h"

namespace tailgrad {
namespace {

// Runs `check` on each case, with unwritten memory set to NaN.
void for_each_case(FunctionRef<void(const OpCase&)> check) {
  set_checked_memory(true);
  for (const OpCase& op_case : op_table()) {
    try {
      check(op_case);
    } catch (const Error& error) {
      ADD_FAILURE() << op_case.name << ": " << error.what();
    }
  }
  set_checked_memory(false);
}

TEST(OpTable, NamesAreDistinct) {
  std::set<std::string> names;
  for_each_case(
      [&](const OpCase& op_case) { EXPECT_TRUE(names.insert(op_case.name).second) << op_case.name; });
}

TEST(OpTable, OpsMatchTheirReferences) {
  for_each_case([](const OpCase& op_case) {
    const OpOutputs expected = run_case(op_case, kDouble, &OpProblem::reference);
    OpOutputs actual = run_case(op_case, kDouble);
    if (expected.size() == 1) actual.resize(1);  // scalar loops give no gradients
    EXPECT_EQ(first_difference(op_case, DType::float64, actual, expected), "");
  });
}

TEST(OpTable, GradientsMatchFiniteDifferences) {
  for_each_case([](const OpCase& op_case) {
    OpInputs inputs(op_case, kDouble);
    const OpProblem problem = op_case.build(inputs);
    if (!op_case.smooth || inputs.parameters.empty()) return;
    check_gradients(problem.op, inputs.parameters,
                    {.tolerance = 1e-5 * op_case.slack, .probes = op_case.large ? 2 : 8});
  });
}

TEST(OpTable, NanInGivesNanOut) {
  for_each_case([](const OpCase& op_case) {
    if (!op_case.nan_in) return;
    for (const DType dtype : {DType::float32, DType::float64}) {
      const std::vector<double> result = run_case(op_case, {dtype})[0].values;
      EXPECT_TRUE(std::ranges::any_of(result, [](double x) { return std::isnan(x); })) << op_case.name;
    }
  });
}

TEST(OpTable, PrecisionsInstructionSetsAndThreadCountsAgree) {
  for_each_case([](const OpCase& op_case) {
    set_checked_memory(true);
    const OpOutputs expected = run_case(op_case, kDouble);
    const auto check = [&](DType dtype) {
      EXPECT_EQ(first_difference(op_case, dtype, run_case(op_case, {dtype}), expected), "");
    };
    if (op_case.large) {
      set_thread_count(3);
      check(DType::float32);
      set_thread_count(0);
    } else {
      on_each_target([&] { check(thread_count() == 1 ? DType::float32 : DType::float64); });
    }
  });
}

TEST(OpTable, TheComparisonSeesSmallErrorsAndNans) {
  const OpCase op_case{"planted"};
  const auto difference = [&](double actual, double expected) {
    return first_difference(op_case, DType::float32, {{"y", {2}, {1, actual}}}, {{"y", {2}, {1, expected}}});
  };
  EXPECT_EQ(difference(1.000001, 1), "");
  EXPECT_EQ(difference(NAN, NAN), "");
  EXPECT_EQ(difference(1.0001, 1),
            "planted in float32: element 1 of y [2] is 1.0001, not 1 (typical size 1)");
  EXPECT_NE(difference(NAN, 1), "");
  EXPECT_NE(difference(1, NAN), "");
  EXPECT_NE(difference(1, INFINITY), "");
}

}  // namespace
}  // namespace tailgrad
