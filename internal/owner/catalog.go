package owner

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/unjam-dev/unjam/internal/exit"
)

// CatalogKind is the protocol that a catalog's URI names.
type CatalogKind string

// The kinds of catalog.
const (
	SQLite     CatalogKind = "sqlite"
	PostgreSQL CatalogKind = "postgresql"
	REST       CatalogKind = "rest"
	Glue       CatalogKind = "glue"
)

// The variables that hold a REST catalog's secrets.
const (
	catalogTokenVariable      = "UNJAM_CATALOG_TOKEN"
	catalogCredentialVariable = "UNJAM_CATALOG_CREDENTIAL"
)

const catalogForms = "give sqlite:////srv/lake/catalog.db, postgresql://USER@HOST/DATABASE, a REST catalog's https:// address, or glue://"

// Catalog says where a root's tables are listed and stored. It holds no secret.
type Catalog struct {
	URI string `toml:"uri"`
	// Name chooses among the catalogs of an SQL database.
	Name string `toml:"name,omitempty"`

	// These are a REST catalog's. SigningName switches on AWS signatures.
	Warehouse     string `toml:"warehouse,omitempty"`
	OAuthServer   string `toml:"oauth2_server_uri,omitempty"`
	Scope         string `toml:"scope,omitempty"`
	SigningName   string `toml:"signing_name,omitempty"`
	SigningRegion string `toml:"signing_region,omitempty"`

	// Pyiceberg names the catalog in pyiceberg's settings, which then supply the secrets.
	Pyiceberg     string `toml:"pyiceberg,omitempty"`
	PyicebergFile string `toml:"pyiceberg_file,omitempty"`

	S3 S3 `toml:"s3,omitempty"`
}

// S3 is how table files on S3 are reached, where the usual AWS settings do not say.
type S3 struct {
	Endpoint string `toml:"endpoint,omitempty"`
	Region   string `toml:"region,omitempty"`
	Profile  string `toml:"profile,omitempty"`
	// VirtualHosts puts the bucket in the host name of a custom endpoint, not in the path.
	VirtualHosts bool     `toml:"virtual_hosts,omitempty"`
	Timeout      Duration `toml:"timeout,omitempty" json:"-"`
}

// Parameters spells the settings as the parameters of an s3:// place.
func (s S3) Parameters() url.Values {
	parameters := url.Values{}
	for name, value := range map[string]string{"endpoint": s.Endpoint, "region": s.Region, "profile": s.Profile} {
		if value != "" {
			parameters.Set(name, value)
		}
	}
	if s.VirtualHosts {
		parameters.Set("path_style", "false")
	}
	if s.Timeout.Duration > 0 {
		parameters.Set("timeout", s.Timeout.String())
	}
	return parameters
}

// orLike fills in what is unset from the parameters of an s3:// place.
func (s S3) orLike(parameters url.Values) S3 {
	s.Region, s.Profile = cmp.Or(s.Region, parameters.Get("region")), cmp.Or(s.Profile, parameters.Get("profile"))
	if s.Endpoint == "" {
		pathStyle, err := strconv.ParseBool(parameters.Get("path_style"))
		s.Endpoint, s.VirtualHosts = parameters.Get("endpoint"), s.VirtualHosts || err == nil && !pathStyle
	}
	return s
}

// Kind is empty for a URI of no known kind. SQLAlchemy's name for a driver, as in postgresql+psycopg2, is ignored.
func (c Catalog) Kind() CatalogKind {
	scheme, _, ok := strings.Cut(c.URI, "://")
	if !ok {
		return ""
	}
	scheme, _, _ = strings.Cut(strings.ToLower(scheme), "+")
	return map[string]CatalogKind{"sqlite": SQLite, "postgresql": PostgreSQL, "postgres": PostgreSQL, "http": REST, "https": REST, "glue": Glue}[scheme]
}

// Identity tells the catalog from others, whoever reaches it and however.
func (c Catalog) Identity() string {
	where, _, _ := strings.Cut(c.URI, "?")
	if address, err := c.Address(); err == nil && c.Kind() != SQLite {
		query := address.Query()
		maps.DeleteFunc(query, func(name string, _ []string) bool {
			return !slices.Contains([]string{"host", "port", "dbname", "service", "region", "endpoint"}, name)
		})
		where = strings.TrimSuffix(address.Scheme+"://"+address.Host+strings.TrimRight(address.Path, "/")+"?"+query.Encode(), "?")
	}
	if own := cmp.Or(c.Warehouse, c.Name); own != "" {
		return own + " at " + where
	}
	return where
}

// CheckPrivate refuses to let a secret go to an address in the clear, unless that is on this machine.
func CheckPrivate(uri string) error {
	if address, err := url.Parse(uri); err == nil && address.Scheme == "http" && !IsLoopback(address.Hostname()) {
		return exit.Errorf(exit.Usage, "a secret is not sent in the clear to %s; use https", address.Host)
	}
	return nil
}

// SQLitePath returns the file that the URI names. As in SQLAlchemy, three slashes are followed by the path.
func (c Catalog) SQLitePath() (string, error) {
	_, path, ok := strings.Cut(c.URI, ":///")
	if !ok || c.Kind() != SQLite {
		return "", exit.Errorf(exit.Usage, "an SQLite catalog is written sqlite:////srv/lake/catalog.db")
	}
	path, _, _ = strings.Cut(path, "?")
	return path, nil
}

// Address returns the URI of a catalog that is a server. No error quotes it, since it may hold a password.
func (c Catalog) Address() (*url.URL, error) {
	address, err := url.Parse(c.URI)
	if err != nil || address.Host == "" && c.Kind() == REST {
		return nil, errors.New("the catalog's URI is not a valid URL; check its host and port")
	}
	if c.Kind() == PostgreSQL {
		address.Scheme = string(PostgreSQL)
	}
	return address, nil
}

// Validate refuses a catalog that cannot be used, or that would put a secret in the root.
func (c Catalog) Validate() error {
	switch c.Kind() {
	case "":
		return errors.New("the catalog is of no kind that unjam can use; " + catalogForms)
	case SQLite:
		if _, err := c.SQLitePath(); err != nil {
			return err
		}
	default:
		if _, err := c.Address(); err != nil {
			return err
		}
	}
	switch {
	case c.Kind() == PostgreSQL && holdsSecret(c.URI):
		return errors.New("the catalog's URI holds a password, and a root keeps no secret; leave it out, and put it in PGPASSWORD or ~/.pgpass")
	case holdsSecret(c.URI) || holdsSecret(c.OAuthServer) || holdsSecret(c.S3.Endpoint):
		return errors.New("an address holds a secret, and a root keeps none; leave it out, and set " + catalogTokenVariable + ", " +
			catalogCredentialVariable + " or the usual AWS variables")
	}
	return nil
}

func holdsSecret(uri string) bool {
	address, err := url.Parse(uri)
	if err != nil {
		return false
	}
	_, secret := address.User.Password()
	for name := range address.Query() {
		name = strings.ToLower(name)
		secret = secret || strings.Contains(name, "password") || strings.Contains(name, "secret") || strings.Contains(name, "token") || name == "credential"
	}
	return secret
}

// FindCatalog reads a catalog as an operator gives it: a URI, a name in pyiceberg's settings, or the path of an SQLite file.
func FindCatalog(typed string) (catalog Catalog, err error) {
	_, missing := os.Stat(typed)
	switch {
	case strings.Contains(typed, "://"):
		catalog.URI = typed
	case missing != nil && strings.ContainsAny(typed, ":@="):
		return catalog, errors.New("the catalog is neither a URI nor a file that exists; " + catalogForms)
	case strings.Contains(typed, "/"):
		catalog.URI = "sqlite:///" + typed
	default:
		settings, err := loadPyiceberg(typed, "")
		if errors.Is(err, errNotInPyiceberg) && missing == nil {
			catalog.URI = "sqlite:///" + typed
		} else if err != nil {
			return catalog, err
		} else if catalog, _, err = settings.catalog(); err != nil {
			return catalog, err
		}
	}
	if err := catalog.Validate(); err != nil || catalog.Kind() != SQLite {
		return catalog, err
	}
	path, _ := catalog.SQLitePath()
	path, err = filepath.Abs(path)
	catalog.URI = "sqlite:///" + path
	return catalog, err
}

// Secrets are what a catalog and its storage need beyond PostgreSQL's and AWS's own settings.
type Secrets struct {
	Password string
	// Token is a bearer token, and Credential an OAuth client's "id:secret".
	Token, Credential string
	Headers           map[string]string
	S3, Catalog       AWSKeys
}

// AWSKeys are unset if the usual AWS settings apply.
type AWSKeys struct{ ID, Secret, SessionToken string }

// Secrets reads the environment, and pyiceberg's settings if the root was made from them.
func (c Catalog) Secrets() (secrets Secrets, err error) {
	if c.Pyiceberg != "" {
		if secrets, err = c.pyicebergSecrets(); err != nil {
			return secrets, err
		}
	}
	secrets.Token = cmp.Or(strings.TrimSpace(os.Getenv(catalogTokenVariable)), secrets.Token)
	secrets.Credential = cmp.Or(strings.TrimSpace(os.Getenv(catalogCredentialVariable)), secrets.Credential)
	return secrets, nil
}
