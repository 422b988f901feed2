# AWS's S3, with a role instead of keys.
s3:
  external:
    iamRole:
      enabled: true
      serviceAccountAnnotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/bulkhead"}
