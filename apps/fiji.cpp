#include <filesystem>
#include <string>

#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "rldecon/error.hpp"
#include "src/base/own_file.hpp"

namespace rldecon::app {
namespace {

class FijiCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.text("FOLDER", "", "Fiji's or ImageJ's folder, or the plugins folder in it", folder_)
        .required();
    flags.footer("Run it again after you upgrade or move rldecon.\nExample: rldecon fiji ~/Fiji");
  }

  ExitStatus run() override {
    const Path plugins = plugins_folder();
    const Path jar = installed("rldecon_fiji.jar", RLDECON_JAR_FOLDER,
                               "it was built without a JDK or the jars of ImageJ and JNA. Run "
                               "'scripts/setup fiji' in its source, and build it again");
    const Path library = installed("librldecon_job.so.1", RLDECON_LIBRARY_FOLDER, "reinstall it");
    // A copy of the library would not find the libraries that were installed with it.
    std::filesystem::remove(plugins / library.filename());
    std::filesystem::create_symlink(library, plugins / library.filename());
    // A Fiji that is running goes on reading the old jar.
    std::filesystem::remove(plugins / jar.filename());
    std::filesystem::copy_file(jar, plugins / jar.filename());
    say("put the plugin into " + plugins.string() + "; restart Fiji and choose Plugins > rldecon");
    return ExitStatus::done;
  }

 private:
  using Path = std::filesystem::path;

  [[nodiscard]] Path plugins_folder() const {
    Path folder = std::filesystem::absolute(folder_);
    if (is_directory(folder / "plugins")) return folder / "plugins";
    if (is_directory(folder / "../plugins") && equivalent(folder / "../plugins", folder)) {
      return folder;
    }
    throw InputError(folder_ + ": there is no plugins folder in it; name Fiji's own folder");
  }

  /// The wheel has `name` beside this code, and other installs in `folder`, seen from the command.
  static Path installed(const std::string& name, const char* folder, const char* remedy) {
    const Path here = own_file().parent_path();
    for (const Path& file : {here / name, here / folder / name}) {
      if (exists(file)) return file.lexically_normal();
    }
    throw StorageError("this rldecon has no " + name + ": " + remedy);
  }

  std::string folder_;
};

const CommandEntry kFijiEntry("fiji", "Put the plugin into Fiji or ImageJ",
                              make_command<FijiCommand>);

}  // namespace
}  // namespace rldecon::app
