package servers

import (
	"bytes"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/trinodb/trino-go-client/trino"

	"github.com/unjam-dev/unjam/internal/sys/proc"
	"github.com/unjam-dev/unjam/internal/testkit"
)

// Trino is the real server. Its catalog "lake" is the Iceberg catalog of that name in a PostgreSQL database.
type Trino struct {
	URL string
	PID int
	// DB runs statements, with lake as the catalog.
	DB *sql.DB
}

// StartTrino takes the URL that PostgreSQL returned, once the catalog's tables exist there, and the endpoint of an S3, if any.
// Tables on disk are read either way. Flags go to Java.
func StartTrino(t testing.TB, postgreSQL, s3 string, flags ...string) *Trino {
	t.Helper()
	tools := filepath.Dir(filepath.Dir(testkit.Tool(t, "python")))
	home, dir, port := tools+"/opt/trino-server", testkit.Dir(t), freePorts(t, 1)[0]
	database, err := url.Parse(postgreSQL)
	testkit.Check(t, err)
	// It would otherwise load every connector.
	testkit.Check(t, os.Mkdir(dir+"/plugin", 0o755))
	testkit.Check(t, os.Symlink(home+"/plugin/iceberg", dir+"/plugin/iceberg"))
	server := &Trino{URL: "http://127.0.0.1:" + port}
	testkit.Write(t, dir+"/config.properties", fmt.Sprintf(`node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
coordinator=true
http-server.http.port=%[2]s
http-server.log.enabled=false
discovery.uri=%[3]s
plugin.dir=%[1]s/plugin
catalog.config-dir=%[1]s/catalog
`, dir, port, server.URL))
	catalog := fmt.Sprintf(`connector.name=iceberg
iceberg.catalog.type=jdbc
iceberg.jdbc-catalog.catalog-name=lake
iceberg.jdbc-catalog.driver-class=org.postgresql.Driver
iceberg.jdbc-catalog.connection-url=jdbc:postgresql://%s%s
iceberg.jdbc-catalog.connection-user=%s
iceberg.jdbc-catalog.connection-password=%s
iceberg.jdbc-catalog.default-warehouse-dir=file://%s/warehouse
`, database.Host, database.Path, database.User.Username(), Secret, dir)
	if s3 != "" {
		catalog += "hive.s3.endpoint=" + s3 + "\nhive.s3.region=us-east-1\nhive.s3.path-style-access=true\nhive.s3.aws-access-key=tester\nhive.s3.aws-secret-key=" + Secret
	}
	testkit.Write(t, dir+"/catalog/lake.properties", catalog)

	var log bytes.Buffer
	java := exec.Command(tools+"/lib/jvm/bin/java", append(flags, "-Xmx2G", "-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true",
		"-Dconfig=config.properties", "-cp", home+"/lib/*", "io.trino.server.TrinoServer")...)
	java.Dir, java.Env, java.Stdout, java.Stderr = dir, append(java.Environ(), AWSEnv...), &log, &log
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("Trino said:\n%s", log.Bytes()[max(0, log.Len()-3000):])
		}
	})
	server.PID = testkit.Start(t, java).Process.Pid
	dsn, err := (&trino.Config{ServerURI: "http://tester@127.0.0.1:" + port, Catalog: "lake"}).FormatDSN()
	testkit.Check(t, err)
	server.DB, err = sql.Open("trino", dsn)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = server.DB.Close() })
	testkit.EventuallyWithin(t, 4*testkit.Patience, "Trino to start", func() bool {
		if process, err := proc.Look().Get(server.PID); err == nil && process.Zombie {
			t.Fatal("Trino has ended")
		}
		var schemas int
		return server.DB.QueryRowContext(t.Context(), "SELECT count(*) FROM information_schema.schemata").Scan(&schemas) == nil
	})
	return server
}
