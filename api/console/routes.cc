#include "api/console/routes.h"

#include "api/console/session.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/text.h"

namespace bulkhead::console {
namespace {

// Guests' pages are served from this origin too, so 'self' would not do for scripts. The terminal
// colours its text by attributes.
std::string PolicyWith(const std::string& nonce) {
  return Format(
      "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; "
      "style-src-attr 'unsafe-inline'; connect-src 'self'; img-src data:; base-uri 'none'; "
      "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
      "trusted-types 'none'",
      nonce);
}

// The files are few, so they are all held, and a request without a key costs no more than a copy.
class Files {
 public:
  Task<HttpResponse> Serve(HttpRequest& request) {
    Refresh();
    const std::string& name = request.captures.at("path");
    if (!name.ends_with(".js") && !name.ends_with(".css")) co_return Page();
    const auto file = files_->find(name);
    if (file == files_->end()) Fail(Code::kNotFound, "the console has no file {}", Quote(name));
    HttpResponse response{
        .stream = [held = files_, &text = file->second](const HttpResponse::Emit& emit) -> Task<> {
          for (size_t sent = 0; sent < text.size(); sent += 32_KiB)
            co_await emit(std::string_view(text).substr(sent, 32_KiB));
        },
        .backlog = 0};
    response.head.headers = {
        {{"Content-Type", name.ends_with(".js") ? "text/javascript" : "text/css"},
         {"X-Content-Type-Options", "nosniff"},
         // A file's name has its digest.
         {"Cache-Control", "max-age=31536000, immutable"}}};
    co_return response;
  }

 private:
  // In a checkout they are built, and built again, while the api runs.
  void Refresh() {
    const std::optional<Path> page = FindBundledFile("console/index.html");
    if (!page) Fail(Code::kNotFound, "the console is not built; run ./dev console");
    const auto built_at = std::filesystem::last_write_time(*page);
    if (files_ && built_at == built_at_) return;
    std::map<std::string, std::string> files;
    for (const Path& file : std::filesystem::directory_iterator(page->parent_path()))
      files[file.filename()] = ReadFile(file);
    files_ = std::make_shared<const decltype(files)>(std::move(files));
    built_at_ = built_at;
  }

  // It is the same for every view.
  HttpResponse Page() const {
    const std::string nonce = RandomHex(16);
    HttpResponse response{.body = ReplaceAll(files_->at("index.html"), "NONCE", nonce)};
    response.head.headers = {{{"Content-Type", "text/html; charset=utf-8"},
                              {"Content-Security-Policy", PolicyWith(nonce)},
                              {"Cross-Origin-Opener-Policy", "same-origin"},
                              {"Referrer-Policy", "no-referrer"},
                              {"X-Content-Type-Options", "nosniff"},
                              {"Cache-Control", "no-store"}}};
    return response;
  }

  std::shared_ptr<const std::map<std::string, std::string>> files_;
  std::filesystem::file_time_type built_at_;
};

}  // namespace

void AddRoutes(Router& router, System& system) {
  router.Add("POST", "/console/session", std::bind_front(SignIn, std::ref(system)));
  router.Add("DELETE", "/console/session", std::bind_front(SignOut, std::ref(system)));
  router.Add("GET", "/console", [](HttpRequest&) -> Task<HttpResponse> {
    HttpResponse response = HttpResponse::Text(308, "");
    response.head.headers.Add("Location", "/console/");
    co_return response;
  });
  router.Add("GET", "/console/{path...}",
             std::bind_front(&Files::Serve, std::make_shared<Files>()));
}

}  // namespace bulkhead::console
