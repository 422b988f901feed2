// What a real server does not do on request: fail, and hand out keys.
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/time_util.h>

#include "base/bytes.h"
#include "base/http/server.h"
#include "base/messages.h"
#include "base/metrics.h"
#include "base/tls/context.h"
#include "store/blobs/s3/blob_store.h"
#include "store/blobs/s3/location.h"
#include "store/blobs/s3/roles.h"
#include "store/blobs/s3/signature.h"
#include "tests/support/async.h"
#include "tests/support/certificates.h"
#include "tests/support/isolation.h"

namespace bulkhead {
namespace {

class MockS3 : public testing::Test {
 protected:
  struct Reply {
    int status;
    std::string body;
    Headers headers;
  };

  MockS3() {
    router_.Add("*", "/{path...}", [this](HttpRequest& request) -> Task<HttpResponse> {
      bodies_.push_back(co_await request.ReadBody(SIZE_MAX));
      heads_.push_back(request.head);
      const Reply& reply = replies_.at(std::min(heads_.size(), replies_.size()) - 1);
      co_return HttpResponse{.head = {reply.status, reply.headers}, .body = reply.body};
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

  // As the services of containers and of instances send them.
  static std::string JsonKeys(std::string_view name, WallTime expiry) {
    google::protobuf::Struct keys;
    for (const auto& [field, text] : std::map<std::string, std::string>{
             {"AccessKeyId", std::string(name)},
             {"SecretAccessKey", "s"},
             {"Token", Format("{}-token", name)},
             {"Expiration", google::protobuf::util::TimeUtil::ToString(ToTimestamp(expiry))}}) {
      (*keys.mutable_fields())[field].set_string_value(text);
    }
    return ToJson(keys);
  }

  // The same mock, without TLS. Returns its port.
  uint16_t ServePlainly(std::string_view address = "127.0.0.1:0") {
    Fd listener = Listen(address);
    const uint16_t port = LocalEndpoint(listener).port;
    server_.Spawn(ServeHttp(std::move(listener), router_));
    return port;
  }

  // The mock is the metadata service too.
  std::unique_ptr<BlobStore> OpenWithoutKeys(Environment environment = {}) {
    config_.clear_access_key();
    environment.emplace("AWS_EC2_METADATA_SERVICE_ENDPOINT",
                        Format("http://127.0.0.1:{}/", ServePlainly()));
    return s3::OpenBlobStore(config_, std::move(environment));
  }

  std::unique_ptr<BlobStore> OpenInContainer() {
    return OpenWithoutKeys({{"AWS_CONTAINER_CREDENTIALS_FULL_URI", config_.endpoint() + "/keys"}});
  }

  // Of each request, in order.
  std::vector<std::string> Sent(std::string_view header) const {
    std::vector<std::string> values;
    values.reserve(heads_.size());
    for (const RequestHead& head : heads_)
      values.emplace_back(head.headers.Get(header).value_or(""));
    return values;
  }

  std::vector<std::string> RequestLines() const {
    std::vector<std::string> lines;
    lines.reserve(heads_.size());
    for (const RequestHead& head : heads_) lines.push_back(head.method + ' ' + head.target);
    return lines;
  }

  TestCertificates certificates_;
  TlsIdentity tls_{certificates_.certificate, certificates_.key};
  Config::S3 config_;
  std::vector<Reply> replies_;  // The last is repeated.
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
  const TemporaryFolder folder;
  const auto blobs = OpenWithoutKeys({{"AWS_ROLE_ARN", "arn:role"},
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

TEST_F(MockS3, PodIdentityIsAskedWithTheTokenOfTheMomentWhenKeysExpire) {
  replies_ = {
      {200, JsonKeys("old", WallNow())}, {200}, {200, JsonKeys("new", WallNow() + 6h)}, {200}};
  const TemporaryFolder folder;
  const auto blobs =
      OpenWithoutKeys({{"AWS_CONTAINER_CREDENTIALS_FULL_URI",
                        Format("http://127.0.0.1:{}/v1/credentials", ServePlainly())},
                       {"AWS_CONTAINER_AUTHORIZATION_TOKEN", "overridden"},
                       {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", folder / "token"}});
  for (const char* token : {"first\n", "second", "third"}) {
    WriteFile(folder / "token", token);
    Await(blobs->Put("a/b", ""));
  }
  EXPECT_EQ(RequestLines().front(), "GET /v1/credentials");
  EXPECT_THAT(Sent("Authorization"),
              ElementsAre("first", HasSubstr("Credential=old/"), "second",
                          HasSubstr("Credential=new/"), HasSubstr("Credential=new/")));
  EXPECT_EQ(Sent("x-amz-security-token").back(), "new-token");
}

TEST_F(MockS3, AContainersTokenCrossesNoNetworkInTheClear) {
  EXPECT_THAT(ErrorOf([&] {
                OpenWithoutKeys({{"AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://keys.test/keys"}});
              }),
              AllOf(StartsWith("INVALID_ARGUMENT"), HasSubstr("must be https://")));
}

TEST_F(MockS3, AnInstanceProfileIsReadInASessionOnceForAllWhoWait) {
  replies_ = {{429},
              {200, "session"},
              {200, "workers\n"},
              {200, JsonKeys("instance", WallNow() + 6h)},
              {200}};
  const auto blobs = OpenWithoutKeys();
  Await(All(blobs->Put("a/b", ""), blobs->Put("a/b", "")));
  EXPECT_THAT(RequestLines(), ElementsAre("PUT /latest/api/token", "PUT /latest/api/token",
                                          "GET /latest/meta-data/iam/security-credentials/",
                                          "GET /latest/meta-data/iam/security-credentials/workers",
                                          "PUT /bucket/a/b", "PUT /bucket/a/b"));
  EXPECT_EQ(Sent("X-aws-ec2-metadata-token-ttl-seconds").front(), "60");
  EXPECT_THAT(Sent("X-aws-ec2-metadata-token"), ElementsAre("", "", "session", "session", "", ""));
  EXPECT_EQ(Sent("x-amz-security-token").back(), "instance-token");
}

TEST_F(MockS3, KeysThatWillSoonExpireServeWhileTheirServiceFails) {
  replies_ = {{200, JsonKeys("old", WallNow() + 9min)}, {200}, {500}, {200}};
  const auto blobs = OpenInContainer();
  for (int i = 0; i < 3; ++i) Await(blobs->Put("a/b", ""));
  EXPECT_THAT(Sent("x-amz-security-token"),
              ElementsAre("", "old-token", "", "old-token", "old-token"));
}

TEST_F(MockS3, KeysThatS3RefusesAreReplacedButNotForEachRefusal) {
  replies_ = {{200, JsonKeys("revoked", WallNow() + 6h)},
              {400, Coded("ExpiredToken")},
              {200, JsonKeys("new", WallNow() + 6h)},
              {200},
              {403, Coded("AccessDenied")}};
  const auto blobs = OpenInContainer();
  Await(blobs->Put("a/b", ""));
  EXPECT_THAT(ErrorOf(blobs->Put("a/b", "")), HasSubstr("check the keys of the container's role"));
  EXPECT_THAT(Sent("x-amz-security-token"),
              ElementsAre("", "revoked-token", "", "new-token", "new-token"));
}

TEST_F(MockS3, WithoutKeysTheErrorSaysWhyAndQuotesNoSecret) {
  EXPECT_THAT(ErrorOf(OpenWithoutKeys({{"AWS_EC2_METADATA_DISABLED", "True"}})->Get("a/b")),
              HasSubstr("no keys for S3"));
  EXPECT_THAT(ErrorOf(OpenWithoutKeys({{"AWS_ACCESS_KEY_ID", "half"}})->Get("a/b")),
              HasSubstr("no secret key"));
  EXPECT_THAT(heads_, IsEmpty());

  replies_ = {{200, "session"},
              {404},
              {200, R"({"SecretAccessKey": "hush)"},
              {200, R"({"Code": "AssumeRoleUnauthorizedAccess"})"}};
  EXPECT_THAT(ErrorOf(OpenWithoutKeys()->Get("a/b")),
              AllOf(StartsWith("INTERNAL"), HasSubstr("no keys for S3"), HasSubstr("answers 404")));
  const auto role = s3::FindRole({{"AWS_CONTAINER_CREDENTIALS_FULL_URI", config_.endpoint()}}, "",
                                 certificates_.ca);
  EXPECT_THAT(ErrorOf(role->Fetch()), AllOf(StartsWith("UNAVAILABLE"), Not(HasSubstr("hush"))));
  EXPECT_THAT(ErrorOf(role->Fetch()), HasSubstr("AssumeRoleUnauthorizedAccess"));
}

TEST_F(MockS3, AFailedPutNamesItsCause) {
  const auto blobs = s3::OpenBlobStore(config_, {});
  replies_ = {{403, Coded("AccessDenied")}};
  EXPECT_EQ(ErrorOf(blobs->Put("a/b", std::string(1_MiB, 'x'))),
            R"(INTERNAL: S3 answers 403 "AccessDenied" to PUT "bucket/a/b"; check s3.access_key )"
            "and s3.secret_key, and what they may do");
  replies_ = {{400, Coded("KMS.DisabledException")}};
  EXPECT_THAT(ErrorOf(blobs->Put("a/b", "")), HasSubstr(R"(400 "KMS.DisabledException" to PUT)"));
}

TEST_F(MockS3, TheRegionIsTheConfigsOrElseThatOfAwsVariables) {
  replies_ = {{200}};
  const Environment both = {{"AWS_REGION", "eu-west-1"}, {"AWS_DEFAULT_REGION", "eu-west-2"}};
  Await(s3::OpenBlobStore(config_, {})->Put("a/b", ""));
  Await(s3::OpenBlobStore(config_, {{"AWS_REGION", ""}, {"AWS_DEFAULT_REGION", "eu-west-2"}})
            ->Put("a/b", ""));
  Await(s3::OpenBlobStore(config_, both)->Put("a/b", ""));
  config_.set_region("us-east-1");
  Await(s3::OpenBlobStore(config_, both)->Put("a/b", ""));
  EXPECT_THAT(Sent("Authorization"),
              ElementsAre(HasSubstr("/us-east-1/s3/"), HasSubstr("/eu-west-2/s3/"),
                          HasSubstr("/eu-west-1/s3/"), HasSubstr("/us-east-1/s3/")));
}

TEST_F(MockS3, AGuessedRegionGivesWayToTheBucketsButAConfiguredOneDoesNot) {
  const Reply elsewhere{301, Coded("PermanentRedirect"), {{{"x-amz-bucket-region", "eu-west-3"}}}};
  replies_ = {elsewhere, {200}, {200}, elsewhere};
  const auto blobs = s3::OpenBlobStore(config_, {{"AWS_REGION", "eu-west-1"}});
  for (int i = 0; i < 2; ++i) Await(blobs->Put("a/b", ""));
  config_.set_region("eu-west-1");
  EXPECT_THAT(ErrorOf(s3::OpenBlobStore(config_, {})->Put("a/b", "")), HasSubstr("s3.region"));
  EXPECT_THAT(Sent("Authorization"),
              ElementsAre(HasSubstr("/eu-west-1/s3/"), HasSubstr("/eu-west-3/s3/"),
                          HasSubstr("/eu-west-3/s3/"), HasSubstr("/eu-west-1/s3/")));
}

TEST_F(MockS3, TheBucketGoesInTheHostsNameIfTheConfigOrTheServerSaysSo) {
  // With or without this bucket before it, the resolver reads this host as an address on loopback.
  const uint16_t port = ServePlainly();
  ServePlainly(Format("127.127.0.1:{}", port));
  config_.set_bucket("127");
  config_.set_endpoint(Format("http://127.0.1:{}", port));
  replies_ = {{403, Coded("SecondLevelDomainForbidden")}, {200}};
  Await(s3::OpenBlobStore(config_, {})->Put("a/b", ""));
  config_.set_path_style(false);
  Await(s3::OpenBlobStore(config_, {})->Put("a/c", ""));
  EXPECT_THAT(RequestLines(), ElementsAre("PUT /127/a/b", "PUT /a/b", "PUT /a/c"));
  EXPECT_THAT(Sent("Host"), ElementsAre(StartsWith("127.0.1:"), StartsWith("127.127.0.1:"),
                                        StartsWith("127.127.0.1:")));
}

TEST(S3Location, AtAwsFollowsFromTheRegionAndTheBucket) {
  Config::S3 config;
  const auto url = [&] {
    return s3::UrlOf(config, s3::ConfiguredLocation(config, {{"AWS_REGION", "eu-west-1"}}));
  };
  config.set_bucket("plain");
  EXPECT_EQ(url(), "https://plain.s3.eu-west-1.amazonaws.com");
  config.set_bucket("with.dot");
  EXPECT_EQ(url(), "https://s3.eu-west-1.amazonaws.com");
  config.set_bucket("plain");
  config.set_path_style(true);
  EXPECT_EQ(url(), "https://s3.eu-west-1.amazonaws.com");

  const auto told = [&](std::string_view region) {
    return s3::CorrectedLocation(config, {"eu-west-1", true},
                                 {{400}, Format("<Error><Region>{}</Region></Error>", region)});
  };
  EXPECT_EQ(told("eu-west-2"), (s3::Location{"eu-west-2", true}));
  EXPECT_EQ(told("example.com/"), std::nullopt);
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
