package console

import (
	"context"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func (v *visit) signIn() error {
	return v.provider.Begin(v.w, v.r, localPath(v.r.URL.Query().Get("next")))
}

func (v *visit) signedIn() error {
	next, err := v.provider.Finish(v.w, v.r, v.identify)
	if err != nil {
		return &failure{Status: http.StatusUnauthorized, Title: "You are not signed in", Detail: err.Error(), SignIn: "/"}
	}
	return v.goTo(next, "")
}

func (v *visit) identify(token string) (string, error) {
	connected, err := v.clientOf(token)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(v.ctx, pageTimeout)
	defer cancel()
	user, err := connected.User(ctx)
	if apierrors.IsUnauthorized(err) {
		return "", fmt.Errorf("the provider knows you, but the API server refuses its token; an administrator must have it trust the issuer %s, with the audience %s", v.SignIn.Issuer, v.SignIn.ClientID)
	}
	return user, err
}

func (v *visit) signOut() error {
	v.provider.SignOut(v.w, v.r)
	return v.goTo("/", "")
}
