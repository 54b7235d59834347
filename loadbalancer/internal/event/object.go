package event

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Object is a Service or a TargetGroupBinding.
type Object interface {
	metav1.Object
	runtime.Object
}

// BindingPrefix stands before a TargetGroupBinding's name wherever a Service's could stand.
const BindingPrefix = "targetgroupbinding/"

// NameOf returns the object's name within its namespace.
func NameOf(object Object) string {
	if _, isService := object.(*v1.Service); isService {
		return object.GetName()
	}
	return BindingPrefix + object.GetName()
}

// FullNameOf puts the namespace before that.
func FullNameOf(object Object) string { return object.GetNamespace() + "/" + NameOf(object) }
