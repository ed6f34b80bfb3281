package crossplane

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These types hold only the fields that are translated or warned of, so that decoding refuses the others.

type reference struct {
	Name string `json:"name"`
}

type xrd struct {
	Group                          string                                         `json:"group"`
	Names                          apiextensionsv1.CustomResourceDefinitionNames  `json:"names"`
	ClaimNames                     *apiextensionsv1.CustomResourceDefinitionNames `json:"claimNames"`
	Scope                          string                                         `json:"scope"`
	Versions                       []xrdVersion                                   `json:"versions"`
	Conversion                     map[string]any                                 `json:"conversion"`
	Metadata                       metav1.ObjectMeta                              `json:"metadata"`
	ConnectionSecretKeys           []string                                       `json:"connectionSecretKeys"`
	DefaultCompositionRef          reference                                      `json:"defaultCompositionRef"`
	EnforcedCompositionRef         reference                                      `json:"enforcedCompositionRef"`
	DefaultCompositionUpdatePolicy string                                         `json:"defaultCompositionUpdatePolicy"`
	DefaultCompositeDeletePolicy   string                                         `json:"defaultCompositeDeletePolicy"`
}

type xrdVersion struct {
	crdVersion
	Referenceable bool `json:"referenceable"`
	Subresources  struct {
		Scale any `json:"scale"`
	} `json:"subresources"`
}

// crdVersion keeps its schema as it is written.
type crdVersion struct {
	Name                     string                                           `json:"name"`
	Served                   bool                                             `json:"served"`
	Storage                  bool                                             `json:"storage"`
	Deprecated               bool                                             `json:"deprecated,omitempty"`
	DeprecationWarning       string                                           `json:"deprecationWarning,omitempty"`
	AdditionalPrinterColumns []apiextensionsv1.CustomResourceColumnDefinition `json:"additionalPrinterColumns,omitempty"`
	Schema                   struct {
		OpenAPIV3Schema map[string]any `json:"openAPIV3Schema"`
	} `json:"schema"`
}

type composition struct {
	// resources are those of the mode Resources.
	resources
	CompositeTypeRef                  metav1.TypeMeta `json:"compositeTypeRef"`
	Mode                              string          `json:"mode"`
	Pipeline                          []step          `json:"pipeline"`
	WriteConnectionSecretsToNamespace string          `json:"writeConnectionSecretsToNamespace"`
	StoreConfigRef                    reference       `json:"publishConnectionDetailsWithStoreConfigRef"`
}

type step struct {
	Step        string         `json:"step"`
	FunctionRef reference      `json:"functionRef"`
	Input       map[string]any `json:"input"`
}

type resources struct {
	Environment environment `json:"environment"`
	PatchSets   []patchSet  `json:"patchSets"`
	Resources   []template  `json:"resources"`
}

type patchSet struct {
	Name    string  `json:"name"`
	Patches []patch `json:"patches"`
}

// functionInput is what function-patch-and-transform is given.
type functionInput struct {
	metav1.TypeMeta
	resources
	Metadata                   metav1.ObjectMeta `json:"metadata"`
	WriteConnectionSecretToRef *struct {
		Name      string  `json:"name"`
		Namespace string  `json:"namespace"`
		Patches   []patch `json:"patches"`
	} `json:"writeConnectionSecretToRef"`
}

type template struct {
	Name              string             `json:"name"`
	Base              map[string]any     `json:"base"`
	Patches           []patch            `json:"patches"`
	ReadinessChecks   []readinessCheck   `json:"readinessChecks"`
	ConnectionDetails []connectionDetail `json:"connectionDetails"`
}

type patch struct {
	Type          string `json:"type"`
	PatchSetName  string `json:"patchSetName"`
	FromFieldPath string `json:"fromFieldPath"`
	ToFieldPath   string `json:"toFieldPath"`
	Combine       *struct {
		Variables []struct {
			FromFieldPath string `json:"fromFieldPath"`
		} `json:"variables"`
		Strategy string `json:"strategy"`
		String   struct {
			Format string `json:"fmt"`
		} `json:"string"`
	} `json:"combine"`
	Transforms []transform `json:"transforms"`
	Policy     struct {
		FromFieldPath string `json:"fromFieldPath"`
		ToFieldPath   string `json:"toFieldPath"`
		MergeOptions  *struct {
			KeepMapValues bool `json:"keepMapValues"`
			AppendSlice   bool `json:"appendSlice"`
		} `json:"mergeOptions"`
	} `json:"policy"`
}

type transform struct {
	Type    string            `json:"type"`
	Map     map[string]any    `json:"map"`
	Match   *matchTransform   `json:"match"`
	Math    *mathTransform    `json:"math"`
	String  *stringTransform  `json:"string"`
	Convert *convertTransform `json:"convert"`
}

type matchTransform struct {
	Patterns []struct {
		Type    string  `json:"type"`
		Literal *string `json:"literal"`
		Regexp  *string `json:"regexp"`
		Result  any     `json:"result"`
	} `json:"patterns"`
	FallbackValue any    `json:"fallbackValue"`
	FallbackTo    string `json:"fallbackTo"`
}

type mathTransform struct {
	Type     string `json:"type"`
	Multiply *int64 `json:"multiply"`
	ClampMin *int64 `json:"clampMin"`
	ClampMax *int64 `json:"clampMax"`
}

type stringTransform struct {
	Type    string  `json:"type"`
	Format  *string `json:"fmt"`
	Convert string  `json:"convert"`
	Trim    *string `json:"trim"`
	Regexp  *struct {
		Match string `json:"match"`
		Group int    `json:"group"`
	} `json:"regexp"`
	Join *struct {
		Separator string `json:"separator"`
	} `json:"join"`
	Replace *struct {
		Search  string `json:"search"`
		Replace string `json:"replace"`
	} `json:"replace"`
}

type convertTransform struct {
	ToType string `json:"toType"`
	Format string `json:"format"`
}

type readinessCheck struct {
	Type           string `json:"type"`
	FieldPath      string `json:"fieldPath"`
	MatchString    string `json:"matchString"`
	MatchInteger   int64  `json:"matchInteger"`
	MatchCondition struct {
		Type   string `json:"type"`
		Status string `json:"status"`
	} `json:"matchCondition"`
}

type connectionDetail struct {
	Name                    string  `json:"name"`
	Type                    string  `json:"type"`
	FromConnectionSecretKey string  `json:"fromConnectionSecretKey"`
	FromFieldPath           string  `json:"fromFieldPath"`
	Value                   *string `json:"value"`
}

// environment is a Composition's own, or the spec of function-environment-configs' input.
type environment struct {
	DefaultData        map[string]any      `json:"defaultData"`
	EnvironmentConfigs []environmentConfig `json:"environmentConfigs"`
	Patches            []patch             `json:"patches"`
	Policy             struct {
		Resolution string `json:"resolution"`
		Resolve    string `json:"resolve"`
	} `json:"policy"`
}

type environmentConfig struct {
	Type     string    `json:"type"`
	Ref      reference `json:"ref"`
	Selector struct {
		Mode            string `json:"mode"`
		SortByFieldPath string `json:"sortByFieldPath"`
		MatchLabels     []struct {
			Type                string `json:"type"`
			Key                 string `json:"key"`
			Value               string `json:"value"`
			ValueFromFieldPath  string `json:"valueFromFieldPath"`
			FromFieldPathPolicy string `json:"fromFieldPathPolicy"`
		} `json:"matchLabels"`
	} `json:"selector"`
}
