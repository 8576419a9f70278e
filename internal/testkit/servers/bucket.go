package servers

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/unjam-dev/unjam/internal/sys/awsclient"
	"github.com/unjam-dev/unjam/internal/testkit"
)

// NewBucket makes a bucket with a name of its own.
func NewBucket(t testing.TB, endpoint string) *awsclient.Bucket {
	t.Helper()
	bucket := Reach(endpoint, "b-"+strings.ToLower(rand.Text()[:10]))
	// A real server listens a little before it is ready.
	testkit.Eventually(t, "a bucket to be made", func() bool {
		_, _ = bucket.Client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &bucket.Name})
		return bucket.Put(t.Context(), "ready", []byte("yes")) == nil
	})
	return bucket
}

// Reach returns a bucket through an endpoint, whatever the tester's own AWS settings are.
func Reach(endpoint, name string) *awsclient.Bucket {
	return &awsclient.Bucket{Name: name, Compatible: true, Client: s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("tester", Secret, ""),
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired, ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	})}
}
