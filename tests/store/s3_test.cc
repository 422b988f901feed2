// What a real server does not do on request: fail, and hand out keys.
#include "base/http/server.h"
#include "base/metrics.h"
#include "base/tls/context.h"
#include "store/s3/blob_store.h"
#include "store/s3/signature.h"
#include "tests/support/async.h"
#include "tests/support/certificates.h"

namespace bulkhead {
namespace {

class MockS3 : public testing::Test {
 protected:
  MockS3() {
    router_.Add("*", "/{path...}", [this](HttpRequest& request) -> Task<HttpResponse> {
      bodies_.push_back(co_await request.ReadBody(SIZE_MAX));
      heads_.push_back(request.head);
      const auto& [status, body] = replies_.at(std::min(heads_.size(), replies_.size()) - 1);
      co_return HttpResponse::Text(status, body);
    });
    Fd listener = Listen("127.0.0.1:0");
    config_.set_endpoint("https://" + LocalEndpoint(listener).ToString());
    config_.set_tls_ca(certificates_.ca);
    config_.set_bucket("bucket");
    config_.set_access_key("key");
    config_.set_secret_key("secret");
    server_.Spawn(ServeHttp(std::move(listener), router_, {}, &tls_));
  }

  static std::string Coded(std::string_view code) {
    return Format("<?xml version='1.0'?><Error><Code>{}</Code></Error>", code);
  }

  TestCertificates certificates_;
  TlsIdentity tls_{certificates_.certificate, certificates_.key};
  Config::S3 config_;
  std::vector<std::pair<int, std::string>> replies_;  // The last is repeated.
  std::vector<RequestHead> heads_;
  std::vector<std::string> bodies_;
  Router router_;
  TaskSet server_;
};

TEST_F(MockS3, APassingFailureIsTriedAgain) {
  replies_ = {{503, Coded("SlowDown")}, {200, "blob"}};
  EXPECT_EQ(Await(s3::OpenBlobStore(config_, {})->Get("a/b")), "blob");
  EXPECT_THAT(MetricsText(), AllOf(HasSubstr("bulkhead_blob_errors_total"),
                                   HasSubstr("bulkhead_blob_fetched_bytes_total")));
}

TEST_F(MockS3, AnOutageIsNeverTakenForAMissingBlob) {
  replies_ = {{200, "<html>not a listing</html>"},
              {404, "404 page not found"},
              {404, Coded("NoSuchBucket")},
              {502, ""},
              {404, ""}};
  const auto blobs = s3::OpenBlobStore(config_, {});
  EXPECT_THAT(ErrorOf(blobs->List("a")), StartsWith("UNAVAILABLE"));
  EXPECT_THAT(ErrorOf(blobs->GetRange("a/b", 0, 1)), StartsWith("UNAVAILABLE"));
  EXPECT_EQ(heads_.size(), 1 + 6);
}

TEST_F(MockS3, AListingGoesOnToItsLastPage) {
  const auto page = [](std::string_view key, std::string_view day, std::string_view end) {
    return Format(
        "<ListBucketResult><Contents><Key>{}</Key><Size>7</Size>"
        "<LastModified>1970-01-{}T00:00:00.000Z</LastModified></Contents>{}</ListBucketResult>",
        key, day, end);
  };
  const std::string more =
      "<IsTruncated>true</IsTruncated><NextContinuationToken>x/y=</NextContinuationToken>";
  replies_ = {{200, page("a/.b", "03", more)}, {200, page("a/b", "02", "")}};
  const auto entries = Await(s3::OpenBlobStore(config_, {})->List("a"));
  EXPECT_THAT(entries, ElementsAre(testing::FieldsAre("a/b", WallTime(48h), 7)));
  EXPECT_THAT(heads_.at(1).target, HasSubstr("continuation-token=x%2Fy%3D&"));
}

TEST_F(MockS3, AMissingBucketIsMadeInItsRegion) {
  config_.set_region("eu-west-1");
  replies_ = {{404, Coded("NoSuchBucket")}, {409, Coded("BucketAlreadyOwnedByYou")}, {200, ""}};
  Await(s3::OpenBlobStore(config_, {})->Put("a/b", "blob"));
  EXPECT_EQ(heads_.at(1).target, "/bucket");
  EXPECT_THAT(bodies_, ElementsAre("blob", HasSubstr(">eu-west-1<"), "blob"));
}

TEST_F(MockS3, ARoleIsAssumedAgainOnlyWhenItsKeysExpire) {
  const auto keys = [](std::string_view name, int year) {
    return Format(
        "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>"
        "<AccessKeyId>{0}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
        "<SessionToken>{0}-token</SessionToken><Expiration>{1}-01-01T00:00:00Z</Expiration>"
        "</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>",
        name, year);
  };
  replies_ = {{200, keys("old", 2020)}, {200, ""}, {200, keys("new", 2200)}, {200, ""}};
  config_.clear_access_key();
  EXPECT_THAT(ErrorOf(s3::OpenBlobStore(config_, {})->Get("a/b")), HasSubstr("no keys for S3"));

  const TemporaryFolder folder;
  const auto blobs = s3::OpenBlobStore(config_, {{"AWS_ROLE_ARN", "arn:role"},
                                                 {"AWS_WEB_IDENTITY_TOKEN_FILE", folder / "token"},
                                                 {"AWS_ENDPOINT_URL_STS", config_.endpoint()}});
  EXPECT_THAT(ErrorOf(blobs->Get("a/b")), StartsWith("INTERNAL"));
  for (const char* token : {"first", "second", "third"}) {
    WriteFile(folder / "token", token);
    Await(blobs->Get("a/b"));
  }
  EXPECT_THAT(bodies_, ElementsAre(HasSubstr("WebIdentityToken=first"), "",
                                   HasSubstr("WebIdentityToken=second"), "", ""));
  EXPECT_EQ(heads_.back().headers.Get("x-amz-security-token"), "new-token");
}

// The example "GET Object" of AWS's documentation.
TEST(S3Signature, MatchesThePublishedExample) {
  RequestHead head{"GET", s3::EncodeTarget("/test.txt", {})};
  head.headers.Add("Host", "examplebucket.s3.amazonaws.com");
  head.headers.Add("Range", "bytes=0-9");
  s3::SignRequest(head, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
                  {"key", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}, "us-east-1",
                  WallTime(1369353600s));
  EXPECT_THAT(head.headers.fields.back().second,
              HasSubstr("f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
}

}  // namespace
}  // namespace bulkhead
