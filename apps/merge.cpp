#include "src/output/merge.hpp"

#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "src/job/wording.hpp"

namespace rldecon::app {
namespace {

class MergeCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.list("SHARD", "", "The same output of every shard, in any order", shards_).required();
    flags
        .text("-o,--output", "OUT", "The file for all frames, in any format of that output",
              job_.output)
        .required();
    flags.options({"overwrite", "compression"}, job_);
    flags.footer("Example: rldecon merge traces-*.csv -o traces.csv");
  }

  ExitStatus run() override {
    const Index missing =
        output::merge_shards(shards_, job_.output, job_.write, console_progress());
    say("wrote " + job_.output + " from " + counted(std::ssize(shards_), "shard"));
    return missing == 0 ? ExitStatus::done : ExitStatus::failed;
  }

 private:
  std::vector<std::string> shards_;
  job::Job job_;
};

const CommandEntry kMergeEntry("merge",
                               "Join the shards' volumes, projections, summaries or traces",
                               make_command<MergeCommand>);

}  // namespace
}  // namespace rldecon::app
